#include "train/trainer.h"

#include <algorithm>

#include "base/cores.h"
#include "base/log.h"
#include "base/stop-signal.h"
#include "ranks/shared-state.h"
#include "train/batch-dealer.h"

namespace doppio {
namespace {

// The host runs ahead of a GPU by some parcels, so that the GPU has work while a step is recorded.
int QueuedParcels(const Device& device) { return device.is_gpu() ? 4 : 1; }

/// For each of reading and packing. On the CPU, training needs the cores and far less data.
int InputThreads(const Device& device) {
  return device.is_gpu() ? std::clamp(UsableCores() / 4, 1, 4) : 1;
}

}  // namespace

void IterationResult::Log() const {
  doppio::Log("{}", summary);
  doppio::Log("{}", losses);
}

Trainer::Trainer(Device& device, Step& step, const Nnet& nnet, const Nnet& transform,
                 const TrainerOptions& options, int seed, Supervisor& supervisor, Team& team)
    : device_(device),
      step_(step),
      options_(options),
      seed_(seed),
      supervisor_(supervisor),
      team_(team),
      batching_(options.batching.ResolvedFor(nnet)),
      limits_(DataLimits::Of(transform, nnet, step.loss().objective())),
      pool_(device, transform, limits_.check_features.dim(), {.fuse = options.fuse, .seed = seed_},
            options.augmentation),
      runner_(device, step, pool_, team.gradient_reducer()),
      monitor_(device, step.loss(), QueuedParcels(device)) {
  Require(!options.augmentation.has_masks() || !limits_.check_features.takes_ids(),
          "SpecAugment's masks would spoil the ids of an <Embedding>");
  // Two more are in the ring: one ready, and one being read.
  while (std::ssize(ring_) < QueuedParcels(device) + 2) ring_.emplace_back(device);
}

IterationResult Trainer::Train(const DataSet& data, int iteration) {
  try {
    IterationResult result = Run(data, iteration, /*is_training=*/true, place_);
    last_steps_ = std::exchange(place_, {}).steps;
    earlier_steps_ += last_steps_;
    return result;
  } catch (const Divergence&) {
    place_ = {};
    if (BlockAverager* averager = team_.averager()) averager->End();
    throw;
  }
}

IterationResult Trainer::Validate(const DataSet& data) {
  Place place;
  return Run(data, 1, /*is_training=*/false, place);
}

IterationResult Trainer::Run(const DataSet& data, int iteration, bool is_training, Place& place) {
  const uint64_t seed = uint64_t(seed_) << 32 | uint32_t(iteration);
  const Sampling sampling{.factor = options_.augmentation.frame_subsampling_factor,
                          .is_random = is_training,
                          .seed = ~seed,
                          .share = team_.data_share(),
                          .digests = options_.checkpoints.has_folder()};
  UtteranceReader reader(data, options_.reader, limits_, InputThreads(device_), sampling);
  BatchSourceSettings settings{.batching = batching_,
                               .max_frames = options_.reader.max_frames,
                               .wants_few_shapes = device_.is_gpu(),
                               .seed = seed};
  settings.batching.randomize = batching_.randomize && is_training;
  std::unique_ptr<BatchSource> source = MakeBatchSource(reader, settings);
  if (team_.shares_batches())
    source = std::make_unique<BatchDealer>(std::move(source), team_.ranks().rank(),
                                           team_.ranks().size());
  ParcelPrefetcher parcels(reader, *source, ring_, InputThreads(device_), device_.timeline());
  const std::string title = is_training ? fmt::format("Iteration {}", iteration) : "Validation";
  ProgressMeter meter(team_.shares_data() ? title + ", rank 0" : title, frames_in_[data.features]);

  const Objective& objective = step_.loss().objective();
  const int64_t first_step = place.steps + 1;
  Epoch epoch({device_, runner_, monitor_, parcels, meter, supervisor_, team_},
              {objective, is_training, options_.loss_report_frames,
               options_.checkpoints.requires_same_data},
              place);
  Report report = epoch.Run(is_training ? fmt::format("iteration {}", iteration) : "validation");
  const UtteranceTally tally = TallyOf(reader);
  Require(report.loss.has_value(), "{}: no frame has both a target and a weight above 0",
          data.targets);

  frames_in_[data.features] = place.frames;
  DataDigest& last_pass = is_training ? training_data_ : validation_data_;
  Require(!options_.checkpoints.requires_same_data || last_pass.utterances == 0 ||
              last_pass.utterances == reader.digest().utterances,
          "{} gave {} usable utterances, but {} the last time. If that is meant, give "
          "--require-same-data=false",
          data.features, reader.digest().utterances, last_pass.utterances);
  last_pass = reader.digest();
  report.kind = is_training ? "training" : "validation";
  report.iteration = iteration;
  if (batching_.ChosenKind() == Batching::kFrames) report.padding.reset();
  if (first_step > 1) {
    report.notes.push_back(
        fmt::format("The run resumed at step {}, and the times are from there on.", first_step));
  }
  team_.Complete(report);
  return {tally.Summary(), objective.Describe(team_.Sum(place.totals), place.losses.by_stretch),
          std::move(report)};
}

UtteranceTally Trainer::TallyOf(const UtteranceReader& reader) {
  if (!team_.shares_data()) return reader.tally();
  team_.RequireSameOrder(reader.order());
  UtteranceTally all;
  for (const UtteranceTally& tally : AllGatherValues(team_.ranks(), reader.tally())) all.Add(tally);
  reader.Check(all);
  return all;
}

void Trainer::Exchange(const StateExchange& state) {
  state("earlier-steps", earlier_steps_);
  state("last-steps", last_steps_);
  place_.Exchange(state.Part("place"));
  if (BlockAverager* averager = team_.averager()) averager->Exchange(state.Part("blocks"));
  training_data_.Exchange(state.Part("training-data"));
  validation_data_.Exchange(state.Part("validation-data"));
}

void Trainer::RequireSameData(const DataSet& training, const DataSet& validation) {
  const auto check = [&](const DataSet& data, const DataDigest& saved) {
    if (saved.utterances == 0) return;
    Log("Checking that {} is what the checkpoint was made from", data.features);
    UtteranceReader reader(data, options_.reader, limits_, InputThreads(device_),
                           {.factor = options_.augmentation.frame_subsampling_factor,
                            .share = team_.data_share(),
                            .digests = true});
    while (reader.Next()) {
      if (StopSignal() != 0) throw Stopped(StopSignal());
    }
    InContext(data.features, [&] { reader.digest().RequireSameAs(saved); });
  };
  check(training, training_data_);
  check(validation, validation_data_);
}

}  // namespace doppio

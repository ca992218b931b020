#include "train/loop/trainer.h"

#include <algorithm>
#include <cctype>

#include "base/cores.h"
#include "base/log.h"
#include "base/stop-signal.h"
#include "ranks/shared-state.h"
#include "ranks/watchdog.h"
#include "train/parallel/batch-dealer.h"

namespace doppio {
namespace {

// The host runs ahead of a GPU by some groups, so that the GPU has work while a step is recorded.
int QueuedGroups(const Device& device) { return device.is_gpu() ? 4 : 1; }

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
      monitor_(device, step.loss(), QueuedGroups(device)) {
  Require(!options.augmentation.has_masks() || !limits_.check_features.takes_ids(),
          "SpecAugment's masks would spoil the ids of an <Embedding>");
  // Two more are in the ring: one ready, and one being read.
  while (std::ssize(ring_) < QueuedGroups(device) + 2) ring_.emplace_back(device);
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
  Progress place;
  return Run(data, 1, /*is_training=*/false, place);
}

std::optional<double> Trainer::ScoreSample() {
  UtteranceSample::Source source(sample_);
  Progress place;
  return RunPass(source, {.title = "sample"}, place).loss;
}

void Trainer::SampleFrom(UtteranceReader& reader) {
  sample_ = {};
  reader.ShowEachTo([this](const Utterance& utterance) { sample_.Offer(utterance); });
}

Report Trainer::RunPass(UtteranceSource& utterances, const PassOptions& pass, Progress& place) {
  BatchSourceSettings settings{.batching = batching_,
                               .max_frames = options_.reader.max_frames,
                               .wants_few_shapes = device_.is_gpu(),
                               .seed = pass.seed};
  settings.batching.randomize = batching_.randomize && pass.is_training;
  std::unique_ptr<BatchSource> source = MakeBatchSource(utterances, settings);
  if (team_.shares_batches())
    source = std::make_unique<BatchDealer>(std::move(source), team_.ranks().rank(),
                                           team_.ranks().size());
  GroupPrefetcher groups(utterances, *source, ring_, InputThreads(device_), device_.timeline());
  std::string heading = pass.title + (team_.shares_data() ? ", rank 0" : "");
  heading.front() = static_cast<char>(std::toupper(heading.front()));
  ProgressMeter meter(heading, pass.frames);
  Epoch epoch({device_, runner_, monitor_, groups, meter, supervisor_, team_},
              {step_.loss().objective(), pass.is_training, options_.loss_report_frames,
               options_.checkpoints.requires_same_data},
              place);
  return epoch.Run(pass.title);
}

IterationResult Trainer::Run(const DataSet& data, int iteration, bool is_training, Progress& place) {
  const uint64_t seed = uint64_t(seed_) << 32 | uint32_t(iteration);
  const Sampling sampling{.factor = options_.augmentation.frame_subsampling_factor,
                          .is_random = is_training,
                          .seed = ~seed,
                          .share = team_.data_share(),
                          .digests = options_.checkpoints.has_folder()};
  UtteranceReader reader(data, options_.reader, limits_, InputThreads(device_), sampling);
  if (is_training) SampleFrom(reader);
  const int64_t first_step = place.steps + 1;
  Report report =
      RunPass(reader,
              {.title = is_training ? fmt::format("iteration {}", iteration) : "validation",
               .seed = seed,
               .is_training = is_training,
               .frames = frames_in_[data.features]},
              place);
  team_.ranks().ShareWarnings();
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
  return {tally.Summary(),
          step_.loss().objective().Describe(team_.Sum(place.totals), place.losses.by_stretch),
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

bool Trainer::RequireSameData(const StateExchange& saved, const DataSet& training,
                              const DataSet& validation) {
  const auto check = [&](const DataSet& data, std::string_view name) {
    DataDigest digest;
    digest.Exchange(saved.Part(name));
    if (digest.utterances == 0) return false;
    Log("Checking that {} is what the checkpoint was made from", data.features);
    UtteranceReader reader(data, options_.reader, limits_, InputThreads(device_),
                           {.factor = options_.augmentation.frame_subsampling_factor,
                            .share = team_.data_share(),
                            .digests = true});
    if (&data == &training) SampleFrom(reader);  // in case no step is left
    while (reader.Next()) {
      NoteProgress();
      if (StopSignal() != 0) throw Stopped(StopSignal());
    }
    InContext(data.features, [&] { reader.digest().RequireSameAs(digest); });
    return true;
  };
  const bool has_read_training = check(training, "training-data");
  check(validation, "validation-data");
  return has_read_training;
}

}  // namespace doppio

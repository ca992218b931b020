#include "train/loop/trainer.h"

#include <algorithm>

#include "base/cores.h"
#include "base/log.h"
#include "base/stop-signal.h"
#include "ranks/watchdog.h"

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
                 const TrainerOptions& options, int seed, DataParallel& parallel)
    : device_(device),
      step_(step),
      options_(options),
      seed_(seed),
      parallel_(parallel),
      batching_(options.batching.ResolvedFor(nnet, options.augmentation.frame_subsampling_factor)),
      limits_{FeatureCheck(transform, nnet), &step.loss().objective()},
      cache_(options.cache_size, parallel.ranks().size()),
      pool_(device, transform, limits_.check_features.dim(), {.fuse = options.fuse, .seed = seed_},
            options.augmentation),
      runner_(device, step, pool_, parallel.batch_reducer()),
      monitor_(device, step.loss(), QueuedGroups(device)) {
  Require(!options.augmentation.changes_frames() || !limits_.check_features.takes_ids(),
          "masks and distortions would spoil the ids of an <Embedding>");
  // Two more are in the ring: one ready, and one being read.
  while (std::ssize(ring_) < QueuedGroups(device) + 2) ring_.emplace_back(device);
}

std::unique_ptr<Trainer::DataPass> Trainer::BeginTraining(const DataSet& data, int iteration) {
  return Begin(data, iteration, /*is_training=*/true);
}

std::unique_ptr<Trainer::DataPass> Trainer::BeginValidation(const DataSet& data) {
  return Begin(data, 1, /*is_training=*/false);
}

std::unique_ptr<Trainer::DataPass> Trainer::BeginSample(bool takes_all) {
  auto pass = std::make_unique<DataPass>();
  pass->sample = std::make_unique<UtteranceSample::Source>(sample_, takes_all);
  StartEpoch(*pass, *pass->sample, "sample", /*seed=*/0, /*is_training=*/false);
  return pass;
}

std::unique_ptr<Trainer::DataPass> Trainer::Begin(const DataSet& data, int iteration,
                                                  bool is_training) {
  const uint64_t seed = uint64_t(seed_) << 32 | uint32_t(iteration);
  const Sampling sampling{.factor = options_.augmentation.frame_subsampling_factor,
                          .is_random = is_training,
                          .seed = ~seed,
                          .share = parallel_.data_share(),
                          .digests = options_.checkpoints.has_folder()};
  auto pass = std::make_unique<DataPass>(
      DataPass{data.targets, data.features, iteration, is_training ? position_.steps + 1 : 1});
  pass->reader = std::make_unique<UtteranceReader>(data, options_.reader, limits_,
                                                   InputThreads(device_), sampling, &cache_);
  if (is_training) SampleFrom(*pass->reader);
  StartEpoch(*pass, *pass->reader,
             is_training ? fmt::format("iteration {}", iteration) : "validation", seed,
             is_training);
  return pass;
}

void Trainer::SampleFrom(UtteranceReader& reader) {
  sample_ = {};
  reader.ShowEachTo([this](const Utterance& utterance) { sample_.Offer(utterance); });
}

void Trainer::StartEpoch(DataPass& pass, UtteranceSource& utterances, std::string title,
                         uint64_t seed, bool is_training) {
  BatchSourceSettings settings{.batching = batching_,
                               .max_frames = options_.reader.max_frames,
                               .wants_few_shapes = device_.is_gpu(),
                               .seed = seed};
  settings.batching.randomize = batching_.randomize && is_training;
  pass.batches = parallel_.Divide(MakeBatchSource(utterances, settings));
  pass.groups = std::make_unique<GroupPrefetcher>(utterances, *pass.batches, ring_,
                                                  InputThreads(device_), device_.timeline());
  pass.epoch = std::make_unique<Epoch>(
      Epoch::Parts{device_, runner_, monitor_, *pass.groups, parallel_},
      Epoch::Options{step_.loss().objective(), std::move(title), is_training,
                     frames_in_[pass.features], options_.loss_report_frames,
                     options_.checkpoints.requires_same_data},
      is_training ? position_ : pass.own_position);
}

IterationResult Trainer::End(std::unique_ptr<DataPass> pass, Report report) {
  const bool is_training = pass->epoch->is_training();
  pass->epoch.reset();  // which takes its bar off the terminal
  pass->groups.reset();
  const UtteranceReader& reader = *pass->reader;
  parallel_.ranks().ShareWarnings();
  const UtteranceTally tally = parallel_.TallyOf(reader);
  Require(report.loss.has_value(), "{}: no frame has both a target and a weight above 0",
          pass->targets);

  DataDigest& last_pass = is_training ? training_data_ : validation_data_;
  Require(!options_.checkpoints.requires_same_data || last_pass.utterances == 0 ||
              last_pass.utterances == reader.digest().utterances,
          "{} gave {} usable utterances, but {} the last time. If that is meant, give "
          "--require-same-data=false",
          pass->features, reader.digest().utterances, last_pass.utterances);
  last_pass = reader.digest();
  const PassPosition position = std::exchange(is_training ? position_ : pass->own_position, {});
  frames_in_[pass->features] = position.frames;
  if (is_training) {
    last_steps_ = position.steps;
    earlier_steps_ += last_steps_;
  }

  report.kind = is_training ? "training" : "validation";
  report.iteration = pass->iteration;
  if (batching_.ChosenKind() == Batching::kFrames) report.padding.reset();
  if (pass->first_step > 1) {
    report.notes.push_back(fmt::format(
        "The run resumed at step {}, and the times are from there on.", pass->first_step));
  }
  parallel_.Complete(report);
  return {tally.Summary(),
          step_.loss().objective().Describe(parallel_.SumTotals(position.totals),
                                            position.losses.by_stretch),
          std::move(report)};
}

void Trainer::AbandonTraining() {
  position_ = {};
  parallel_.EndTraining();
}

void Trainer::Exchange(const StateExchange& state) {
  state("earlier-steps", earlier_steps_);
  state("last-steps", last_steps_);
  position_.Exchange(state.Part("place"));
  parallel_.Exchange(state);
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
                            .share = parallel_.data_share(),
                            .digests = true},
                           &cache_);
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

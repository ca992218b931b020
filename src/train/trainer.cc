#include "train/trainer.h"

#include <algorithm>
#include <bit>

#include "base/cores.h"
#include "base/log.h"
#include "train/chunk-prefetcher.h"
#include "train/loss-log.h"
#include "train/progress-meter.h"

namespace doppio {
namespace {

// The host runs ahead of a GPU by some chunks, so that the GPU has work while a step is recorded.
// Two more are in the ring: one ready, and one being read.
constexpr int kQueuedChunks = 4;
// Graphs take memory, and whole utterances come in many shapes.
constexpr size_t kMostRecordings = 512;

/// For each of reading and packing. On the CPU, training needs the cores and far less data.
int InputThreads(const Device& device) {
  return device.is_gpu() ? std::clamp(UsableCores() / 4, 1, 4) : 1;
}

Chunk* TakeChunk(Device& device, ChunkPrefetcher& prefetcher) {
  if (prefetcher.IsReady()) return prefetcher.Take();
  Chunk* chunk = nullptr;
  device.WaitForData([&] { chunk = prefetcher.Take(); });
  return chunk;
}

}  // namespace

int SeedFor(int seed, const Nnet& nnet) {
  auto hash = static_cast<uint32_t>(seed);  // FNV-1a over the biases
  for (const Parameter* parameter : nnet.Parameters()) {
    if (!parameter->is_vector()) continue;
    const Matrix values = parameter->ToHost();
    for (const float value : values.values())
      hash = (hash ^ std::bit_cast<uint32_t>(value)) * 16777619;
  }
  return static_cast<int>(hash);
}

void IterationResult::Log() const {
  doppio::Log("{}", summary);
  doppio::Log("{}", losses);
}

Trainer::Trainer(Device& device, Step& step, const Nnet& nnet, const Nnet& transform,
                 const TrainerOptions& options, int seed)
    : device_(device),
      options_(options),
      seed_(seed),
      batching_(options.batching.ResolvedFor(nnet)),
      limits_{.check_features = FeatureCheck(transform, nnet),
              .classes = nnet.output_dim(),
              .targets_are_probabilities = step.loss().objective().Is(LossKind::kXent),
              .targets_are_labels = step.loss().objective().Is(LossKind::kCtc)},
      pool_(device, transform, limits_.check_features.dim(), {.fuse = options.fuse, .seed = seed_},
            options.augmentation),
      step_(step) {
  for (int i = 0; i < (device.is_gpu() ? kQueuedChunks : 1); ++i) readings_.emplace_back(device);
  while (ring_.size() < readings_.size() + 2) ring_.emplace_back(device);
}

IterationResult Trainer::Train(const DataSet& data, int iteration) {
  return Run(data, iteration, /*is_training=*/true);
}

IterationResult Trainer::Validate(const DataSet& data) {
  return Run(data, 1, /*is_training=*/false);
}

IterationResult Trainer::Run(const DataSet& data, int iteration, bool is_training) {
  step_.loss().Reset();
  device_.TakeProfile();  // what came before is no part of this pass

  const uint64_t seed = uint64_t(seed_) << 32 | uint32_t(iteration);
  const Sampling sampling{.factor = options_.augmentation.frame_subsampling_factor,
                          .is_random = is_training,
                          .seed = ~seed};
  UtteranceReader reader(data, options_.reader, limits_, InputThreads(device_), sampling);
  BatchSourceSettings settings{.batching = batching_,
                               .max_frames = options_.reader.max_frames,
                               .wants_few_shapes = device_.is_gpu(),
                               .seed = seed};
  settings.batching.randomize = batching_.randomize && is_training;
  const std::unique_ptr<BatchSource> source = MakeBatchSource(reader, settings);
  ChunkPrefetcher prefetcher(reader, *source, ring_, InputThreads(device_), device_.timeline());

  ProgressMeter meter(is_training ? fmt::format("Iteration {}", iteration) : "Validation",
                      frames_in_[data.features]);
  const Objective& objective = step_.loss().objective();
  LossLog losses(options_.loss_report_frames, objective, is_training);
  std::vector<LossSums> totals;
  size_t loaded = 0;
  size_t released = 0;
  // A reading follows its chunk's copies, so the chunk is free once it has arrived.
  const auto finish_reading = [&] {
    Reading& reading = readings_[released++ % readings_.size()];
    reading.arrived.Wait();
    totals = step_.loss().Totals(reading.sums);
    losses.Add(objective.Combine(totals), reading.steps);
  };
  int64_t frames = 0;
  int64_t rows = 0;
  int64_t steps = 0;
  while (const Chunk* chunk = TakeChunk(device_, prefetcher)) {
    Load(*chunk, is_training);
    StartReading(readings_[loaded++ % readings_.size()], steps);
    int64_t planned_frames = frames;
    for (const Batch& batch : chunk->batches) planned_frames += batch.frames;
    meter.Expect(planned_frames, chunk->progress);
    for (std::span<const Batch> rest = chunk->batches; !rest.empty();) {
      const std::span<const Batch> alike = rest.first(CountAlike(rest));
      rest = rest.subspan(alike.size());
      RunSteps(alike.front().shape, static_cast<int>(alike.size()), is_training);
      for (const Batch& batch : alike) {
        if (is_training) step_.AfterBatch(batch.frames);
        rows += batch.shape.rows;
        frames += batch.frames;
      }
      meter.Update(frames, losses.average());
    }
    steps += std::ssize(chunk->batches);
    if (loaded - released == readings_.size()) {
      finish_reading();
      prefetcher.Release();
    }
  }
  StartReading(readings_[loaded++ % readings_.size()], steps);
  Report report =
      device_.TakeReport(is_training ? fmt::format("iteration {}", iteration) : "validation");
  while (released < loaded) finish_reading();
  Require(losses.average().has_value(), "{}: no frame has both a target and a weight above 0",
          data.targets);

  frames_in_[data.features] = frames;
  report.kind = is_training ? "training" : "validation";
  report.iteration = iteration;
  report.frames = frames;
  if (batching_.batching != "frames") report.padding = 1 - static_cast<double>(frames) / rows;
  report.loss = losses.average();
  return {reader.tally().Summary(), objective.Describe(totals, losses.by_stretch()),
          std::move(report), steps};
}

void Trainer::StartReading(Reading& reading, int64_t steps) {
  step_.loss().Fetch(reading.sums);
  reading.arrived.Set();
  reading.steps = steps;
}

void Trainer::Load(const Chunk& chunk, bool is_training) {
  BatchShape largest;
  for (const Batch& batch : chunk.batches) {
    largest.rows = std::max(largest.rows, batch.shape.rows);
    largest.streams = std::max(largest.streams, batch.shape.streams);
  }
  const bool step_moved = step_.Reserve(largest.rows, std::max(largest.streams, 1));
  const bool loss_moved = step_.loss().ReserveLabels(largest.streams, chunk.most_labels);
  const bool pool_moved = pool_.Load(chunk, is_training);
  if (step_moved || loss_moved || pool_moved || recorded_steps_.size() > kMostRecordings)
    recorded_steps_.clear();
}

size_t Trainer::CountAlike(std::span<const Batch> batches) const {
  if (!device_.is_gpu() || step_.has_schedule()) return 1;
  const auto differs = [&](const Batch& batch) { return batch.shape != batches.front().shape; };
  return std::ranges::find_if(batches, differs) - batches.begin();
}

void Trainer::RunSteps(const BatchShape& shape, int count, bool is_training) {
  Recording& replay = recorded_steps_[{shape, is_training}];
  if (!replay) {
    replay = device_.Record([this, shape, is_training] {
      const auto [targets, sequences] = pool_.Gather(shape, step_.Input(shape.rows));
      step_.Run(targets, {.sequences = sequences, .is_training = is_training});
    });
  }
  replay(count);
}

}  // namespace doppio

#include "train/epoch.h"

#include <algorithm>

#include "base/integers.h"
#include "base/stop-signal.h"

namespace doppio {
namespace {

constexpr std::chrono::milliseconds kSignalPeriod{50};

int64_t FramesOf(std::span<const Batch> batches) {
  int64_t frames = 0;
  for (const Batch& batch : batches) frames += batch.frames;
  return frames;
}

}  // namespace

Epoch::Epoch(const Parts& parts, const Options& options, Place& place)
    : parts_(parts),
      options_(options),
      place_(place),
      losses_(place.losses, options.stretch_frames, options.objective, options.is_training),
      steps_to_skip_(place.steps) {}

Report Epoch::Run(const std::string& title) {
  parts_.monitor.Reset(place_.totals);
  parts_.device.TakeProfile();  // what came before is no part of this pass
  while (const Chunk* chunk = TakeChunk()) {
    const size_t first = steps_to_skip_ > 0 ? PassOver(*chunk) : 0;
    if (first == chunk->batches.size()) {
      parts_.chunks.Release();
    } else {
      RunChunk(*chunk, first);
    }
  }
  Require(steps_to_skip_ == 0,
          "the checkpoint was made from other data: it stands at step {}, but these end after {}",
          place_.steps, place_.steps - steps_to_skip_);

  parts_.monitor.Start(place_.steps);
  Report report = parts_.device.TakeReport(title);
  while (!parts_.monitor.is_empty()) FinishReading();
  report.frames = frames_;
  if (rows_ > 0) report.padding = 1 - static_cast<double>(frames_) / rows_;
  report.loss = losses_.average();
  return report;
}

// A signal often ends the input's pipe too, which may then look as if it had failed or was whole.
const Chunk* Epoch::TakeChunk() {
  ChunkPrefetcher& chunks = parts_.chunks;
  if (!chunks.IsReady()) {
    parts_.device.WaitForData([&] {
      while (!chunks.IsReady(kSignalPeriod) && StopSignal() == 0) continue;
    });
  }
  if (StopSignal() != 0) {
    CatchUp();
    parts_.supervisor.Pause();
  }
  try {
    return chunks.Take();
  } catch (const Error&) {
    CatchUp();
    parts_.supervisor.Rescue();
    throw;
  }
}

size_t Epoch::PassOver(const Chunk& chunk) {
  const int64_t count = std::min(steps_to_skip_, std::ssize(chunk.batches));
  steps_to_skip_ -= count;
  if (steps_to_skip_ == 0) {
    if (options_.checks_data) chunk.data.RequireSameAs(place_.data);
    parts_.device.TakeProfile();
    parts_.meter.StartFrom(place_.frames);
  }
  return count;
}

// A long chunk is run in legs, each after a reading of the loss, so that divergence is soon seen.
// The legs follow from the chunk alone: a run that resumes takes the same readings.
void Epoch::RunChunk(const Chunk& chunk, size_t first) {
  const std::span<const Batch> batches = chunk.batches;
  const int64_t legs = std::max<int64_t>(1, FramesOf(batches) / kChunkFrames);
  const size_t leg = CeilDiv(std::ssize(batches), legs);
  parts_.meter.Expect(place_.frames + FramesOf(batches.subspan(first)), chunk.progress);
  parts_.runner.Load(chunk, first, options_.is_training);
  held_.push_back(parts_.monitor.started());
  place_.data = chunk.data;
  if (first % leg != 0) parts_.monitor.ReadNow();  // for the chunk to be let go
  while (first < batches.size()) {
    if (first % leg == 0) parts_.monitor.Start(place_.steps);
    const size_t count = std::min(leg - first % leg, batches.size() - first);
    RunLeg(batches.subspan(first, count));
    first += count;
    if (parts_.monitor.is_full()) FinishReading();
  }
  for (; !held_.empty() && held_.front() < parts_.monitor.finished(); held_.pop_front())
    parts_.chunks.Release();
}

void Epoch::RunLeg(std::span<const Batch> batches) {
  while (!batches.empty()) {
    const std::span<const Batch> ran = parts_.runner.RunSome(batches, options_.is_training);
    batches = batches.subspan(ran.size());
    for (const Batch& batch : ran) rows_ += batch.shape.rows;
    frames_ += FramesOf(ran);
    place_.frames += FramesOf(ran);
    place_.steps += std::ssize(ran);
    parts_.meter.Update(place_.frames, losses_.average());
    if (options_.is_training ? parts_.supervisor.WantsPause() : StopSignal() != 0) {
      CatchUp();
      parts_.supervisor.Pause();
    }
  }
}

void Epoch::FinishReading() {
  LossMonitor::Reading reading = parts_.monitor.Finish();
  losses_.Add(options_.objective.Combine(reading.totals), reading.steps);
  if (options_.is_training) parts_.supervisor.NoteSoundLoss(reading.steps);
  place_.totals = std::move(reading.totals);
}

// The last reading comes when the clock says, so no decision may rest on it.
void Epoch::CatchUp() {
  while (!parts_.monitor.is_empty()) FinishReading();
  place_.totals = parts_.monitor.ReadNow();
}

}  // namespace doppio

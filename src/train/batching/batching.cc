#include "train/batching/batching.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "nnet/model/network.h"
#include "nnet/model/timing.h"
#include "train/batching/chunk-shuffler.h"
#include "train/batching/frame-shuffler.h"
#include "train/batching/stream-chunker.h"
#include "train/batching/utterance-grouper.h"

namespace doppio {
namespace {

using enum Batching;

constexpr std::array<std::string_view, 5> kWords = {"frames", "chunks", "utterances",
                                                    "shuffled-chunks", "auto"};
constexpr int kUsualMinibatch = 256;

int UsualStreams(Batching kind) { return kind == kChunks ? 4 : kind == kShuffledChunks ? 64 : 20; }

constexpr std::string_view kSpliceAdvice =
    "the model has a Splice, which needs each frame's neighbours. Move it to --feature-transform";

bool Has(const Nnet& nnet, Context context) {
  return std::ranges::count(nnet.components(), context, &Component::context) > 0;
}

bool CanCarryState(const Nnet& nnet) {
  return Timing(nnet.components(), nnet.network().wiring()).can_carry_state();
}

Batching BatchingFor(const Nnet& nnet) {
  if (Has(nnet, Context::kWholeSequence)) return kUtterances;
  Require(!Has(nnet, Context::kNeighbours), "{}, or ask for --batching=utterances", kSpliceAdvice);
  if (Has(nnet, Context::kPast)) return CanCarryState(nnet) ? kChunks : kUtterances;
  return nnet.network().has_time_structure() ? kShuffledChunks : kFrames;
}

}  // namespace

std::string_view ToString(Batching batching) { return kWords[static_cast<int>(batching)]; }

void BatchingOptions::Register(CommandLine& command_line) {
  const std::optional<Batching> batching = ChosenKind();
  const bool is_open = !batching;
  if (is_open) {
    command_line.Add(
        "batching", &kind,
        "frames: shuffled; chunks: of streams, with the state carried over; "
        "shuffled-chunks: each with its context; utterances: whole; auto: what the model needs");
  }
  command_line.Add("randomize", &randomize, "Shuffle the frames, or the order of the utterances");
  if (is_open || batching == kFrames) {
    command_line.Add("minibatch-size", OrAuto{&minibatch_size}, "Frames in a batch; auto: 256");
    command_line.Add(
        "randomizer-size", OrAuto{&randomizer_size},
        is_open ? "Frames that are shuffled together; auto: 32768, or 8 batches of shuffled chunks"
                : "Frames that are shuffled together; auto: 32768");
  }
  if (batching != kFrames && !has_one_stream) {
    command_line.Add(
        "num-streams", OrAuto{&num_streams},
        "Chunks or utterances in a batch; auto: 4 chunks, 64 shuffled ones, or 20 utterances");
  }
  if (is_open || batching == kChunks) {
    command_line.Add("batch-size", OrAuto{&batch_size},
                     "Outputs in a chunk; auto: 20, or in a shuffled one those of 150 frames");
  }
}

std::optional<Batching> BatchingOptions::ChosenKind() const {
  if (kind == "auto") return std::nullopt;
  return Choose<Batching>("--batching", kind, kWords);
}

Batching BatchingOptions::KindFor(const Nnet& nnet) const {
  const std::optional<Batching> chosen = ChosenKind();
  return chosen ? *chosen : BatchingFor(nnet);
}

int BatchingOptions::WidthFor(const Nnet& nnet) const {
  const Batching batching = KindFor(nnet);
  if (has_one_stream) return 1;
  const int given = batching == kFrames ? minibatch_size : num_streams;
  return given > 0 ? given : batching == kFrames ? kUsualMinibatch : UsualStreams(batching);
}

int BatchingOptions::ChunkSteps(Batching batching, int subsampling) const {
  if (batch_size > 0) return batch_size;
  return batching == kShuffledChunks ? CeilDiv(150, std::max(subsampling, 1)) : 20;
}

BatchingOptions BatchingOptions::ResolvedFor(const Nnet& nnet, int subsampling) const {
  BatchingOptions resolved = *this;
  const Batching batching = KindFor(nnet);
  resolved.kind = ToString(batching);
  if (has_one_stream) resolved.num_streams = 1;

  Require(batching != kFrames || !nnet.network().has_time_structure(),
          "the model has time offsets, so it can't train on single frames. Use nnet-train, without "
          "--batching");
  Require(batching != kChunks || !Has(nnet, Context::kPast) || CanCarryState(nnet),
          "an LSTM below a layer with time offsets can't carry its state from chunk to chunk. Use "
          "--batching=utterances or shuffled-chunks");
  if (batching != kUtterances && Has(nnet, Context::kNeighbours)) {
    Warn("Batches of {} cut utterances up, but {}", resolved.kind, kSpliceAdvice);
  }
  if (batching == kFrames && (Has(nnet, Context::kPast) || Has(nnet, Context::kWholeSequence))) {
    Warn("The model needs sequences, but each batch of frames is taken for one sequence");
  }

  const bool has_chunks = batching == kChunks || batching == kShuffledChunks;
  if (has_chunks && Has(nnet, Context::kWholeSequence)) {
    Warn("A layer that needs whole sequences carries no state, and sees each chunk on its own");
  }

  const auto settle = [&](std::string_view flag, int& size, bool applies, int usual) {
    Require(size >= 0, "--{} must be positive but is {}", flag, size);
    Require(applies || size == 0, "--{} has no meaning for batches of {}; see --batching", flag,
            resolved.kind);
    if (size == 0) size = usual;
  };
  settle("minibatch-size", resolved.minibatch_size, batching == kFrames, kUsualMinibatch);
  settle("num-streams", resolved.num_streams, batching != kFrames, UsualStreams(batching));
  settle("batch-size", resolved.batch_size, has_chunks, ChunkSteps(batching, subsampling));
  constexpr int64_t kMostRows = 1 << 24;
  const int64_t rows = int64_t{resolved.num_streams} * resolved.batch_size;
  Require(!has_chunks || rows <= kMostRows, "--num-streams times --batch-size can be at most {}",
          kMostRows);
  constexpr int kShuffledBatches = 8;
  settle("randomizer-size", resolved.randomizer_size,
         batching == kFrames || batching == kShuffledChunks,
         batching == kShuffledChunks ? static_cast<int>(kShuffledBatches * rows) : 32768);
  return resolved;
}

std::unique_ptr<BatchSource> MakeBatchSource(UtteranceSource& reader,
                                             const BatchSourceSettings& settings) {
  const BatchingOptions& options = settings.batching;
  if (options.ChosenKind() == kFrames) {
    return std::make_unique<FrameShuffler>(
        reader, ShuffleOptions{options.minibatch_size, options.randomizer_size, options.randomize},
        settings.seed);
  }
  if (options.ChosenKind() == kChunks) {
    return std::make_unique<StreamChunker>(
        reader, ChunkingOptions{options.num_streams, options.batch_size, options.randomize},
        settings.seed);
  }
  if (options.ChosenKind() == kShuffledChunks) {
    const int batches = CeilDiv(options.randomizer_size, options.num_streams * options.batch_size);
    return std::make_unique<ChunkShuffler>(
        reader,
        ChunkShuffleOptions{options.num_streams, options.batch_size, batches, options.randomize},
        settings.seed);
  }
  return std::make_unique<UtteranceGrouper>(
      reader,
      GroupingOptions{options.num_streams, settings.max_frames, options.randomize,
                      settings.wants_few_shapes},
      settings.seed);
}

}  // namespace doppio

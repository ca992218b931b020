// The choice between the four ways of cutting utterances into batches.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/command-line.h"
#include "nnet/nnet.h"
#include "train/batching/batch-group.h"

namespace doppio {

enum class Batching { kFrames, kChunks, kUtterances, kShuffledChunks };

std::string_view ToString(Batching batching);

/// A size of 0 stands for `auto`, so that a flag that would be ignored can be refused.
struct BatchingOptions {
  std::string kind = "auto";  // or a Batching
  bool randomize = true;
  int minibatch_size = 0;
  int randomizer_size = 0;
  int num_streams = 0;
  int batch_size = 0;
  bool has_one_stream = false;  // and so no flag for their number

  /// Adds the flags that the program's `kind` has use for.
  void Register(CommandLine& command_line);

  /// Nothing for "auto". Throws if `kind` is no known word.
  std::optional<Batching> ChosenKind() const;
  /// That, or else what the model needs.
  Batching KindFor(const Nnet& nnet) const;
  /// The frames or streams of a batch.
  int WidthFor(const Nnet& nnet) const;
  /// The outputs of a chunk, in a model that has one for each `subsampling` frames.
  int ChunkSteps(Batching batching, int subsampling) const;
  /// These options with `kind` chosen for the model, and its sizes filled in.
  BatchingOptions ResolvedFor(const Nnet& nnet, int subsampling) const;
};

struct BatchSourceSettings {
  BatchingOptions batching;  // resolved
  int max_frames;            // in a batch of whole utterances
  bool wants_few_shapes;     // since each shape of batch is recorded
  uint64_t seed;
};

std::unique_ptr<BatchSource> MakeBatchSource(UtteranceSource& reader,
                                             const BatchSourceSettings& settings);

}  // namespace doppio

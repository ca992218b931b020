// The choice between the three ways of cutting utterances into batches.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/command-line.h"
#include "nnet/nnet.h"
#include "train/chunk.h"

namespace doppio {

/// A size of 0 stands for the default, so that a flag that would be ignored can be refused.
struct BatchingOptions {
  std::string batching = "auto";  // or frames, chunks, utterances
  bool randomize = true;
  int minibatch_size = 0;
  int randomizer_size = 0;
  int num_streams = 0;
  int batch_size = 0;

  /// Adds the flags that the value of `batching` has use for.
  void Register(CommandLine& command_line);

  /// The value of `batching`, or what "auto" stands for.
  std::string_view KindFor(const Nnet& nnet) const;
  /// The frames or streams of a batch.
  int WidthFor(const Nnet& nnet) const;
  /// These options with `batching` chosen for the model, and its sizes filled in.
  BatchingOptions ResolvedFor(const Nnet& nnet) const;
};

struct BatchSourceSettings {
  BatchingOptions batching;  // resolved
  int max_frames;            // in a batch of whole utterances
  bool wants_few_shapes;     // since each shape of batch is recorded
  uint64_t seed;
};

std::unique_ptr<BatchSource> MakeBatchSource(UtteranceReader& reader,
                                             const BatchSourceSettings& settings);

}  // namespace doppio

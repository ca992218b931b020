// Public header. Running a trained model over utterances.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/command-line.h"
#include "cumatrix/device.h"
#include "matrix/matrix.h"
#include "nnet/nnet.h"

namespace doppio {

struct InferenceOptions {
  static constexpr int kChunksIfPossible = -1;

  std::string feature_transform = "auto";  // an rxfilename; empty for none; "auto": as recorded
  bool no_softmax = false;
  bool apply_log = false;
  std::string class_frame_counts;  // an rxfilename
  float prior_scale = 1;
  float prior_floor = 1e-10F;
  bool fuse = true;
  int num_streams = 0;  // the most utterances in a batch; 0 means 64 on a GPU and 1 on the CPU
  int chunk_size = kChunksIfPossible;  // the most frames of an utterance to run at a time; 0: all
  // For kChunksIfPossible. It suits a GPU's products, and the overlap between chunks costs nothing.
  int usual_chunk_size = 2048;
  int frame_subsampling_factor = 0;  // there is an output for one in so many; 0: as recorded
  bool repeat_frames = false;        // and the others get the nearest one's output
  std::string output;                // of a model with several; empty for the first

  // For RunTable(), where a model has an input "ivector". Without them it follows each frame's
  // features.
  std::string ivectors;  // an rspecifier of vectors, by utterance or by speaker
  std::string utt2spk;
  std::string online_ivectors;  // an rspecifier of matrices, with a row for each period
  int online_ivector_period = 0;

  bool has_ivectors() const { return !ivectors.empty() || !online_ivectors.empty(); }

  void Register(CommandLine& command_line);
  /// Only those that decide what is computed, and not how.
  void RegisterResult(CommandLine& command_line);
};

/// The feature transform, the model, and then the logarithm and the priors if they are asked for.
class Inference {
 public:
  struct Totals {
    int64_t utterances = 0;
    int64_t frames = 0;
  };

  /// The device must outlive this. Throws if `chunk_size` is positive and the model can't run in
  /// chunks.
  Inference(Device& device, Nnet nnet, const InferenceOptions& options = {});
  ~Inference();

  /// One row of output for each frame, or for each that subsampling keeps. Throws if the input is
  /// of the wrong width, or if it or the output holds NaN or infinity.
  Matrix Run(ConstMatrixView features);

  /// The same for a table, in batches; the outputs keep the order. None waits for input that a
  /// pipe has yet to bring. Errors name the table and the utterance.
  Totals RunTable(std::string_view features_rspecifier, std::string_view outputs_wspecifier);

  // Internal from here on.

  /// Run() for each utterance, in batches. The outputs last until the next call.
  std::span<const ConstMatrixView> RunAll(std::span<const Matrix> utterances);

  /// The frames of features for each row of output.
  int frames_per_output() const;

  struct FrameContext {
    int left;
    int right;
  };
  /// If each output depends only on the frames around its own, how many those are.
  std::optional<FrameContext> FiniteContext() const;

 private:
  class Pipeline;
  std::unique_ptr<Pipeline> pipeline_;
};

}  // namespace doppio

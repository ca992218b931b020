// Takes a batch of utterances to the device, through the networks and back, chunk by chunk.
//
//   windows of features, end to end   one copy to the device
//   the front (see ModelSplit)        an InputStage, which gathers the batch as it does in training
//   the back, on the batch            interleaved (see Sequences) if it has context
//   the batch's output                packed utterance by utterance, and copied to the host
//
// A GPU computes a large chunk on a side stream, while the main stream copies the one before.
#pragma once

#include <array>
#include <deque>
#include <functional>
#include <span>
#include <vector>

#include "cumatrix/ops/pack-rows.h"
#include "cumatrix/pinned-vector.h"
#include "nnet/inference/host-outputs.h"
#include "nnet/inference/model-split.h"
#include "nnet/input/input-stage.h"

namespace doppio {

class BatchRunner {
 public:
  struct Options {
    int chunk_size;          // 0 for whole utterances
    int subsampling = 1;     // which divides that
    bool repeats = false;    // the output, for the frames that subsampling drops
    int ivector_period = 1;  // frames for each row of an utterance's i-vectors
    bool fuse;
    std::function<void(MatrixView)> finish;  // ops to run on the output, before it leaves
  };

  struct Utterance {
    ConstMatrixView features;
    /// Optional. As in Kaldi, all frames of a chunk and of its context get the row for its middle.
    ConstMatrixView ivectors;
  };

  /// The device and the networks must outlive this. `input_dim` is theirs, if they have components.
  BatchRunner(Device& device, const Nnet& transform, const Nnet& model, int input_dim,
              Options options);

  int input_dim() const { return input_dim_; }
  int output_dim() const { return output_dim_; }
  /// The rows of output for an utterance.
  int CountRows(int frames) const;

  /// Whether every utterance of a batch takes as many rows as the longest.
  bool pads() const { return split_.back_has_context; }
  /// The most frames of one utterance that run at a time.
  int chunk_size() const;
  /// The frames that a chunk needs before it, and after it.
  std::pair<int64_t, int64_t> ChunkContext() const;

  /// The utterances have frames, and come in order of falling length. `to` gets their outputs end
  /// to end, which may be read after a Fence. The features may go as soon as this returns.
  void Run(std::span<const Utterance> utterances, const OutputRows& to);

 private:
  /// One utterance's part in a chunk.
  struct Window {
    ConstMatrixView features;  // on the host, with context on both sides
    ConstVectorView ivector;
    int context;       // rows in front of the chunk's own
    int frames;        // the chunk's own rows
    int length;        // what subsampling leaves of those
    int first_row;     // in the batch
    int first_output;  // among the rows of its utterance's output
    int outputs;       // `length`, unless rows are repeated
  };

  /// The same stretch of time in all utterances that last so long.
  struct Chunk {
    int begin;            // its first frame
    bool is_one_of_many;  // LSTMs carry their state
    std::vector<Window> windows;
    int rows;      // of the batch's output, with padding
    int row_step;  // from one frame of an utterance to its next
  };

  /// What a chunk copies to the device. The host fills one of these while the other is in use.
  struct Uploads {
    explicit Uploads(Device& device)
        : features(device), examples(device), pieces(device), rows(device), copied(device) {}

    PinnedVector<float> features;
    PinnedVector<Example> examples;
    PinnedVector<StreamPiece> pieces;
    PinnedVector<int> rows;  // of the batch, for each row of output
    Fence copied;
  };

  /// The first row of output that an utterance's `step` gives, or its end.
  int FirstOutputOf(int step, int frames) const;
  Chunk Cut(std::span<const Utterance> utterances, int begin) const;
  /// Returns the windows end to end, after the front's work on each.
  ConstMatrixView UploadFeatures(const Chunk& chunk, Uploads& host);
  /// Fills in which frames are to be gathered.
  void UploadExamples(const Chunk& chunk, Uploads& host, Randomize& op);
  std::span<const int> UploadRows(const Chunk& chunk, Uploads& host);
  MatrixView Forward(const Chunk& chunk, Uploads& host);
  /// Returns the op that has packed the chunk's output.
  PackRows RunChunk(const Chunk& chunk);

  Device& device_;
  Options options_;
  ModelSplit split_;
  int input_dim_;
  int output_dim_;
  InputStage front_;
  std::deque<PlanRunner> back_;  // one or two

  std::array<Uploads, 2> uploads_;
  size_t chunks_ = 0;  // that have run
  CuVector features_;
  CuVector transformed_;
  CuArray<Example> examples_;
  CuArray<StreamPiece> all_pieces_;
  CuArray<StreamPiece> pieces_;
  CuArray<int> rows_;
  CuVector packed_;
  CuVector checks_;
  CuArray<int> zero_;
};

}  // namespace doppio

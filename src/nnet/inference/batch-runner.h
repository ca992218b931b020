// Takes a batch of utterances to the device, through the networks and back, chunk by chunk.
//
//   windows of features, end to end   one copy to the device
//   the front, on each window         its output loses the context, and becomes part of the batch
//   the back, on the batch            interleaved (see Sequences) if it has context
//   the batch's output                one copy to the host, which takes it apart
//
// Subsampling thins the front's output.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "cumatrix/pinned-vector.h"
#include "nnet/plan/forward-pass.h"
#include "nnet/inference/model-split.h"

namespace doppio {

class BatchRunner {
 public:
  struct Options {
    int chunk_size;        // 0 for whole utterances
    int subsampling = 1;   // which divides that
    bool repeats = false;  // the output, for the frames that subsampling drops
    bool fuse;
    std::function<void(MatrixView)> finish;  // ops to run on the output, before it leaves
  };

  /// The device and the networks must outlive this.
  BatchRunner(Device& device, const Nnet& transform, const Nnet& model, Options options);

  /// Whether every utterance of a batch takes as many rows as the longest.
  bool pads() const { return split_.back_has_context; }
  /// The most frames of one utterance that run at a time.
  int chunk_size() const;

  /// The utterances have frames, all of one width, and come in order of falling length.
  std::vector<Matrix> Run(std::span<const ConstMatrixView> utterances);

 private:
  /// One utterance's part in a chunk.
  struct Window {
    ConstMatrixView features;  // on the host, with the front's context on both sides
    int context;               // rows in front of the chunk's own
    int frames;                // the chunk's own rows
    int length;                // what subsampling leaves of those
    int first_row;             // in the batch
  };

  /// The same stretch of time in all utterances that last so long.
  struct Chunk {
    int begin;            // its first frame
    bool is_one_of_many;  // LSTMs carry their state
    std::vector<Window> windows;
    int rows;      // of the batch, with padding
    int row_step;  // from one frame of an utterance to its next

    /// A window's rows in a matrix that holds the batch.
    MatrixView RowsOf(const Window& window, MatrixView batch) const;
  };

  void AddStages(const Nnet& nnet, int front_size, bool is_transform);
  Chunk Cut(std::span<const ConstMatrixView> utterances, int begin) const;
  MatrixView UploadFeatures(const Chunk& chunk);
  Sequences UploadSequences(const Chunk& chunk);
  MatrixView RunFront(const Chunk& chunk, MatrixView features);
  MatrixView Download(ConstMatrixView output);

  Device& device_;
  Options options_;
  ModelSplit split_;
  int output_dim_;  // 0 without components
  std::vector<ForwardPass> front_;
  std::vector<ForwardPass> back_;

  // Download() waits for the device, so each chunk finds all of these free.
  PinnedVector<float> host_features_;
  PinnedVector<StreamPiece> host_pieces_;
  PinnedVector<float> host_output_;
  CuVector features_;
  CuArray<StreamPiece> pieces_;
  CuVector batch_;
};

}  // namespace doppio

// A group on the device, from which steps gather their batches.
#pragma once

#include "cumatrix/ops/randomize.h"
#include "nnet/plan/forward-pass.h"
#include "nnet/plan/fusion.h"
#include "nnet/nnet.h"
#include "train/data/augmentation.h"
#include "train/batching/batch-group.h"

namespace doppio {

/// The end of the feature transform runs inside Gather() where it can. The rest runs in Load(), on
/// one utterance at a time, in fp32. SpecAugment comes before both.
class FramePool {
 public:
  /// Moves the transform to the device; it must outlive this. `dim` is the features' width.
  FramePool(Device& device, const Nnet& transform, int dim, const ForwardOptions& options,
            const AugmentationOptions& augmentation = {});

  /// Starts the copies, so the group must stay as it is until a later Fence is passed. Returns
  /// whether memory moved, which leaves recorded steps invalid.
  bool Load(const BatchGroup& group, bool is_training);

  /// After that: leaves out the group's first batches.
  void Skip(std::span<const Batch> batches);

  struct Gathered {
    BatchTargets targets;
    Sequences sequences;
  };

  /// Fills `input` with the next batch, and moves on.
  Gathered Gather(const BatchShape& shape, const MixedView& input);

 private:
  template <typename T>
  std::span<T> Reserve(CuArray<T>& array, size_t size);
  template <typename T>
  void Upload(const PinnedVector<T>& from, CuArray<T>& to);
  void TransformUtterances(const BatchGroup& group, bool is_training);

  Device& device_;
  int dim_;
  AugmentationOptions augmentation_;
  ForwardPass transform_;
  FusedInput fused_;
  int unfused_;   // components of the transform that Load() runs
  int pool_dim_;  // the width after those
  bool has_moved_ = false;

  CuVector raw_frames_;  // only if there are such components
  CuVector frames_;
  CuArray<UtteranceRows> utterances_;
  CuArray<PosteriorEntry> entries_;
  CuArray<Example> examples_;
  CuArray<StreamPiece> pieces_;
  CuArray<int> cursor_;
  CuArray<int> zero_;
  CuArray<FrameTarget> batch_targets_;
  CuArray<StreamPiece> batch_pieces_;
};

}  // namespace doppio

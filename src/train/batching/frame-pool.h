// A group on the device, from which steps gather their batches.
#pragma once

#include "cumatrix/ops/randomize.h"
#include "nnet/input/input-stage.h"
#include "nnet/nnet.h"
#include "train/batching/batch-group.h"
#include "train/data/augmentation.h"

namespace doppio {

/// SpecAugment comes before the feature transform.
class FramePool {
 public:
  /// Moves the transform to the device; it must outlive this. `dim` is the features' width.
  FramePool(Device& device, const Nnet& transform, int dim, const PlanOptions& options,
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
  Gathered Gather(const BatchShape& shape, const InputWindow& window, const MixedView& input);

 private:
  template <typename T>
  std::span<T> Reserve(CuArray<T>& array, size_t size);
  template <typename T>
  void Upload(const PinnedVector<T>& from, CuArray<T>& to);
  /// Upload(), beside the steps of the group before.
  void UploadFrames(const PinnedVector<float>& from, CuVector& to);
  void TransformUtterances(const BatchGroup& group, bool is_training);

  Device& device_;
  int dim_;
  AugmentationOptions augmentation_;
  InputStage input_;
  bool has_moved_ = false;

  CuVector staged_frames_;  // only for UploadFrames()
  CuVector raw_frames_;     // only if the stage transforms utterances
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

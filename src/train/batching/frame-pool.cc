#include "train/batching/frame-pool.h"

#include <algorithm>
#include <utility>

#include "cumatrix/ops/randomize.h"

namespace doppio {

FramePool::FramePool(Device& device, const Nnet& transform, int dim, const PlanOptions& options,
                     const AugmentationOptions& augmentation)
    : device_(device),
      dim_(dim),
      augmentation_(augmentation),
      input_(device,
             {{transform.components(),
               {.fuse = options.fuse,
                .may_round = false,
                .seed = options.seed,
                .id = 1,
                .layer_prefix = "transform "}}},
             dim),
      cursor_(device, 1),
      zero_(device, 1) {}

bool FramePool::Load(const BatchGroup& group, bool is_training) {
  Upload(group.entries, entries_);
  Upload(group.examples, examples_);
  if (group.pieces.size() > 0) Upload(group.pieces, pieces_);
  const bool augments = is_training && augmentation_.changes_frames();
  if (augments) Upload(group.utterances, utterances_);
  // The frames come last. A later copy would wait for the bus behind those of the next group.
  CuVector& raw = input_.transforms_utterances() ? raw_frames_ : frames_;
  UploadFrames(group.frames, raw);
  if (augments) {
    const std::span utterances = utterances_.view().first(group.utterances.size());
    const MatrixView y(raw.data(), group.rows, dim_, dim_);
    if (augmentation_.distortions.any())
      device_.Run(DistortSpectrum{utterances, augmentation_.distortions, y});
    if (augmentation_.has_masks()) device_.Run(SpecAugment{utterances, augmentation_.masks, y});
  }
  if (input_.transforms_utterances()) TransformUtterances(group, is_training);
  for (const Batch& batch : group.batches) {
    Reserve(batch_targets_, batch.shape.rows);
    Reserve(batch_pieces_, batch.shape.streams);
  }
  device_.Run(SetZero{cursor_});
  return std::exchange(has_moved_, false);
}

void FramePool::Skip(std::span<const Batch> batches) {
  int count = 0;
  for (const Batch& batch : batches) count += batch.shape.width();
  device_.Run(AdvanceCounter{cursor_.data(), count});
}

FramePool::Gathered FramePool::Gather(const BatchShape& shape, const InputWindow& window,
                                      const MixedView& input) {
  const int rows = static_cast<int>(frames_.size() / input_.dim());
  const std::span<FrameTarget> targets = batch_targets_.view().first(shape.rows);
  const std::span<StreamPiece> pieces = batch_pieces_.view().first(shape.streams);
  input_.Gather({.frames = {frames_.data(), rows, input_.dim(), input_.dim()},
                 .examples = examples_,
                 .all_pieces = pieces_,
                 .cursor = cursor_.data(),
                 .y = input,
                 .targets = targets,
                 .pieces = pieces,
                 .window = window});
  device_.Beside([&] { device_.Run(AdvanceCounter{cursor_.data(), shape.width()}); });
  return {.targets = {targets, entries_}, .sequences = {pieces, shape.carries_state, shape.share}};
}

template <typename T>
std::span<T> FramePool::Reserve(CuArray<T>& array, size_t size) {
  if (size > array.size()) {
    array = {};
    // Groups differ in size, and every move means recording all steps again.
    array = CuArray<T>(device_, size + size / 2 + 4096);
    has_moved_ = true;
  }
  return array.view().first(size);
}

template <typename T>
void FramePool::Upload(const PinnedVector<T>& from, CuArray<T>& to) {
  device_.Run(CopyH2D{.from = from, .to = Reserve(to, from.size())});
}

void FramePool::UploadFrames(const PinnedVector<float>& from, CuVector& to) {
  // A smaller copy is too short to be worth hiding, and a larger one too large to keep twice.
  constexpr size_t kLeastStaged = 2 << 20;
  constexpr size_t kMostStaged = 32 << 20;
  if (!device_.is_gpu() || from.size() < kLeastStaged || from.size() > kMostStaged)
    return Upload(from, to);
  const bool grows = from.size() > staged_frames_.size();
  const std::span<float> staged = Reserve(staged_frames_, from.size());
  // A new array is cleared on the main stream, and the early copy must not overtake that.
  if (grows) device_.Synchronize();
  const std::span<float> frames = Reserve(to, from.size());
  device_.Ahead([&] { device_.Run(CopyH2D{.from = from, .to = staged}); },
                [&] { device_.Run(CopyD2D{.from = staged, .to = frames}); });
}

void FramePool::TransformUtterances(const BatchGroup& group, bool is_training) {
  const ConstMatrixView raw(raw_frames_.data(), group.rows, dim_, dim_);
  const MatrixView pool(Reserve(frames_, size_t(group.rows) * input_.dim()).data(), group.rows,
                        input_.dim(), input_.dim());
  for (const auto [first, rows, key] : group.utterances.view()) {
    // Its dropout follows from the utterance, and not from how many came before in this process.
    const BatchContext batch{
        .is_training = is_training, .outer_step = zero_.data(), .outer_key = key};
    input_.Transform(raw.RowRange(first, rows), batch, pool.RowRange(first, rows));
  }
}

}  // namespace doppio

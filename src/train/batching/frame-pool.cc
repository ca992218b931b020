#include "train/batching/frame-pool.h"

#include <algorithm>
#include <utility>

#include "cumatrix/ops/randomize.h"

namespace doppio {

FramePool::FramePool(Device& device, const Nnet& transform, int dim, const ForwardOptions& options,
                     const AugmentationOptions& augmentation)
    : device_(device),
      dim_(dim),
      augmentation_(augmentation),
      transform_(device, transform.components(), dim,
                 {.fuse = options.fuse,
                  .may_round = false,
                  .seed = options.seed,
                  .id = 1,
                  .layer_prefix = "transform "}),
      fused_(FindFusedInput(options.fuse ? transform.components() : ComponentList(),
                            transform.empty() ? dim : transform.output_dim())),
      unfused_(transform.size() - fused_.size),
      pool_dim_(unfused_ == 0 ? dim : transform.components()[unfused_ - 1]->output_dim()),
      cursor_(device, 1),
      zero_(device, 1) {}

bool FramePool::Load(const BatchGroup& group, bool is_training) {
  CuVector& raw = unfused_ == 0 ? frames_ : raw_frames_;
  Upload(group.frames, raw);
  if (is_training && augmentation_.has_masks()) {
    Upload(group.utterances, utterances_);
    device_.Run(SpecAugment{.utterances = utterances_.view().first(group.utterances.size()),
                            .masks = augmentation_.masks,
                            .y = {raw.data(), group.rows, dim_, dim_}});
  }
  Upload(group.entries, entries_);
  Upload(group.examples, examples_);
  if (group.pieces.size() > 0) Upload(group.pieces, pieces_);
  if (unfused_ > 0) TransformUtterances(group, is_training);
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

FramePool::Gathered FramePool::Gather(const BatchShape& shape, const MixedView& input) {
  const int rows = static_cast<int>(frames_.size() / pool_dim_);
  const std::span<FrameTarget> targets = batch_targets_.view().first(shape.rows);
  const std::span<StreamPiece> pieces = batch_pieces_.view().first(shape.streams);
  const ConstMatrixView frames(frames_.data(), rows, pool_dim_, pool_dim_);
  int first_input = 0;
  int first_output = 0;
  for (const FusedColumns& group : fused_.groups) {
    device_.Run(Randomize{.frames = frames.ColRange(first_input, group.input_dim),
                          .examples = examples_,
                          .all_pieces = pieces_,
                          .cursor = cursor_.data(),
                          .offsets = group.offsets,
                          .shift = group.shift,
                          .scale = group.scale,
                          .y = input.ColRange(first_output, group.output_dim()),
                          .targets = targets,
                          .pieces = pieces});
    first_input += group.input_dim;
    first_output += group.output_dim();
  }
  device_.Beside([&] { device_.Run(AdvanceCounter{cursor_.data(), shape.width()}); });
  return {.targets = {targets, entries_}, .sequences = {pieces, shape.carries_state, shape.share}};
}

template <typename T>
std::span<T> FramePool::Reserve(CuArray<T>& array, size_t size) {
  if (size > array.size()) {
    array = {};
    // Parcels differ in size, and every move means recording all steps again.
    array = CuArray<T>(device_, size + size / 2 + 4096);
    has_moved_ = true;
  }
  return array.view().first(size);
}

template <typename T>
void FramePool::Upload(const PinnedVector<T>& from, CuArray<T>& to) {
  device_.Run(CopyH2D{.from = from, .to = Reserve(to, from.size())});
}

void FramePool::TransformUtterances(const BatchGroup& group, bool is_training) {
  const ConstMatrixView raw(raw_frames_.data(), group.rows, dim_, dim_);
  const MatrixView pool(Reserve(frames_, size_t(group.rows) * pool_dim_).data(), group.rows,
                        pool_dim_, pool_dim_);
  for (const auto [first, rows, key] : group.utterances.view()) {
    // Its dropout follows from the utterance, and not from how many came before in this process.
    const BatchContext batch{
        .is_training = is_training, .outer_step = zero_.data(), .outer_key = key};
    const MixedView out = transform_.Run(unfused_, raw.RowRange(first, rows), batch);
    device_.Run(CopyD2D{.from = out, .to = pool.RowRange(first, rows)});
  }
}

}  // namespace doppio

// Cuts a synchronous rank's part out of each batch.
#pragma once

#include <memory>
#include <utility>

#include "train/batching/batch-group.h"

namespace doppio {

/// All ranks get the same shapes: a part that the batch can't fill is padded with frames of weight
/// 0. Batch::frames stays that of the whole.
class BatchDealer final : public BatchSource {
 public:
  BatchDealer(std::unique_ptr<BatchSource> whole, int rank, int ranks)
      : whole_(std::move(whole)), rank_(rank), ranks_(ranks) {}

  void Fill(BatchGroup& group) override;

 private:
  /// `items` are the examples or the pieces.
  template <typename T>
  void Deal(std::span<Batch> batches, PinnedVector<T>& items, const T& padding) const;

  std::unique_ptr<BatchSource> whole_;
  int rank_;
  int ranks_;
};

}  // namespace doppio

#include "train/parallel/batch-dealer.h"

#include "base/integers.h"
#include "cumatrix/ops/randomize.h"

namespace doppio {

void BatchDealer::Fill(BatchGroup& group) {
  whole_->Fill(group);
  if (group.batches.empty()) return;
  const Example weightless{};
  if (group.batches.front().shape.streams == 0)
    return Deal(group.batches, group.examples, weightless);
  // It has one step, since not every component can take a sequence of none.
  const StreamPiece padding{.first_example = static_cast<int>(group.examples.size()), .length = 1};
  group.examples.Append(weightless);
  Deal(group.batches, group.pieces, padding);
}

// In place: a part is never longer than the whole, so it overwrites only what has been read.
template <typename T>
void BatchDealer::Deal(std::span<Batch> batches, PinnedVector<T>& items, const T& padding) const {
  const std::span<T> all = items.view();
  size_t read = 0;
  size_t written = 0;
  for (Batch& batch : batches) {
    BatchShape& shape = batch.shape;
    const int whole = shape.width();
    const int width = CeilDiv(whole, ranks_);
    shape.share = {.first = rank_ * width, .width = width, .whole_width = whole};
    for (int i = shape.share.first; i < shape.share.first + width; ++i)
      all[written++] = i < whole ? all[read + i] : padding;
    read += whole;
    shape.rows = shape.rows / whole * width;
    if (shape.streams > 0) shape.streams = width;
  }
  items.Resize(written);
}

}  // namespace doppio

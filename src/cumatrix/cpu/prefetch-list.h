// Lists of cache lines, which a tile kernel fetches while it multiplies.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "base/integers.h"
#include "cumatrix/cpu/aligned-floats.h"
#include "cumatrix/ops/add-mat-mat.h"
#include "cumatrix/ops/copy.h"

namespace doppio {

/// The factor as it lies in memory.
inline ConstRegion RegionOf(const Factor& matrix) {
  return matrix.is_bf16() ? ConstRegion(matrix.stored<Bf16>()) : matrix.stored<float>();
}

/// Goes through the cache lines of a matrix, in a number of equal shares.
class LineWalker {
 public:
  LineWalker(const Factor& matrix, int shares)
      : rest_(RegionOf(matrix)), share_(CeilDiv(rest_.rows * MostLinesInARow(rest_), shares)) {}

  int share() const { return share_; }

  /// Writes the next share, which may be short, and returns its end.
  const std::byte** Next(const std::byte** lines) {
    for (int wanted = share_; wanted > 0 && rest_.rows > 0;) {
      const std::byte* const line = rest_.data + offset_ - PlaceInLine(rest_.data + offset_);
      const int left_in_row = CeilDiv(rest_.data + rest_.row_bytes - line, kCacheLineBytes);
      const int count = std::min(wanted, left_in_row);
      for (int i = 0; i < count; ++i) *lines++ = line + i * kCacheLineBytes;
      wanted -= count;
      offset_ += count * kCacheLineBytes;
      if (count < left_in_row) break;
      offset_ = 0;
      rest_.data += rest_.stride_bytes;
      --rest_.rows;
    }
    return lines;
  }

 private:
  static size_t PlaceInLine(const std::byte* at) {
    return reinterpret_cast<uintptr_t>(at) % kCacheLineBytes;
  }

  /// A row that starts inside a line, as rows of Bf16 often do, may reach into one more.
  static int MostLinesInARow(const ConstRegion& region) {
    const bool is_aligned =
        PlaceInLine(region.data) == 0 && region.stride_bytes % kCacheLineBytes == 0;
    return CeilDiv(region.row_bytes, kCacheLineBytes) + (is_aligned ? 0 : 1);
  }

  ConstRegion rest_;
  int share_;
  size_t offset_ = 0;
};

class PrefetchList {
 public:
  void Clear() { size_ = 0; }

  void AddShare(LineWalker& walker) {
    if (room_.size() < size_ + walker.share()) room_.resize(size_ + walker.share());
    size_ = walker.Next(room_.data() + size_) - room_.data();
  }
  void Add(const Factor& matrix) {
    LineWalker all(matrix, 1);
    AddShare(all);
  }

  std::span<const std::byte* const> lines() const { return {room_.data(), size_}; }

 private:
  std::vector<const std::byte*> room_;
  size_t size_ = 0;
};

}  // namespace doppio

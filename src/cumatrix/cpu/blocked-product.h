// A matrix product on one thread. It is cut into blocks that stay in the caches, and hands its sums
// on while they are still in the nearest one, so that what follows costs no pass over memory.
#pragma once

#include <array>
#include <functional>

#include "cumatrix/cpu/aligned-floats.h"
#include "cumatrix/cpu/threads.h"
#include "cumatrix/cpu/tile-kernels.h"

namespace doppio {

/// A smaller matrix is likely to be in the cache, and not worth fetching ahead.
inline constexpr int kCachedBytes = 128 << 10;

/// What becomes of a product.
struct Epilogue {
  using Matrices = std::array<Factor, 3>;

  /// Takes the finished sums from (row, col) on. Threads may call it at once, for different parts.
  std::function<void(int row, int col, ConstMatrixView sums)> take;
  /// What `take` reads or writes, to be fetched ahead. Each has the product's shape, or is empty.
  Matrices touched;
};

/// Roughly, for one thread.
inline double ProductNanoseconds(double rows, double cols, double depth) {
  return rows * cols * (depth + 16) / 50;
}

/// The part of a * b in `rows` and `cols`.
void MultiplyPart(const Factor& a, const Factor& b, Range rows, Range cols,
                  const Epilogue& epilogue);

/// Columns of a right factor that is packed once, for many products.
class PackedColumns {
 public:
  /// Keeps its memory from one call to the next.
  void Pack(const Factor& b, Range cols);

  /// These columns of a * b. `backwards` takes them from the last on: a caller that alternates
  /// starts each time with those that are still in the cache.
  void Multiply(const Factor& a, bool backwards, const Epilogue& epilogue) const;

 private:
  Range cols_{};
  AlignedFloats words_;
};

}  // namespace doppio

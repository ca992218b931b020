// A matrix product on one thread. It is cut into blocks that stay in the caches, and hands its sums
// on while they are still in the nearest one, so that what follows costs no pass over memory.
#pragma once

#include <array>
#include <atomic>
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
inline double ProductNanoseconds(double rows, double cols, double depth, double speedup = 1) {
  return rows * cols * (depth / speedup + 16) / 50;
}

/// Pieces of nearly one size that cover a range. They start at multiples of `unit`, and are no
/// longer than `most`, which is one too. An empty range is one piece.
class Pieces {
 public:
  Pieces(Range whole, int most, int unit)
      : whole_(whole),
        count_(std::max(CeilDiv(whole.count, most), 1)),
        size_(RoundUp(CeilDiv(whole.count, count_), unit)) {}

  int count() const { return count_; }
  int size() const { return size_; }
  Range operator[](int i) const {
    return {whole_.first + i * size_, std::min(whole_.count - i * size_, size_)};
  }

 private:
  Range whole_;
  int count_;
  int size_;
};

/// The part of a * b in some rows and columns, as a list of tasks. One thread works through them
/// from the front, and any that has finished its own part may help from the back: cores differ in
/// speed, the more so on a shared machine.
class alignas(kCacheLineBytes) ProductPart {
 public:
  ProductPart(const Factor& a, const Factor& b, Range rows, Range cols);

  /// Each returns once no task is left to start.
  void Work(const Epilogue& epilogue);
  void Help(const Epilogue& epilogue);

 private:
  /// `packed` says which block of columns the thread has packed already, and is kept up to date.
  void RunTask(int task, int& packed, const Epilogue& epilogue) const;
  /// What to fetch during one block of a task's depth.
  std::array<Factor, 2> Upcoming(int task, int k) const;
  Factor Left(int task, int k) const;
  Factor Right(int task, int k) const;

  Factor a_;
  Factor b_;
  Pieces depths_;
  Pieces widths_;
  Pieces heights_;
  int tasks_;  // numbered down each block of columns in turn
  std::atomic<int> started_ = 0;
  std::atomic<int> helped_ = 0;
};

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

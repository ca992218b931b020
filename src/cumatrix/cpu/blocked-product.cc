// A block of the right factor is packed into the second-level cache, and every strip of the left
// one passes over it from the first level. Meanwhile the next block is on its way from memory.
//
// A sum runs through its depth in order and in whole steps, however that is cut. So the sizes here,
// and the size of the cache, change the speed alone.
#include "cumatrix/cpu/blocked-product.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "cumatrix/cpu/prefetch-list.h"

namespace doppio {
namespace {

const TileKernels& KernelsFor(const Factor& factor) { return ActiveTileKernels(factor.is_bf16()); }

// About the most rows whose partial sums are kept from one block of the depth to the next.
constexpr int kMostRows = 512;
constexpr int kMostCols = 512;

/// Rows of the left factor that are packed at once: whole tiles, and whole vectors of any set.
int PackedRows(const TileKernels& kernels) { return std::lcm(kernels.tile_rows, 16); }

/// Rows of `words` get an odd number of cache lines, which spreads a column over the cache's sets.
MatrixView Scratch(AlignedFloats& memory, int rows, int words) {
  const int stride = RoundUp(words, 32) + 16;
  return {memory.Reserve(rows * stride), rows, words, stride};
}

/// The memory in which a thread works.
struct Workspace {
  AlignedFloats left;
  AlignedFloats right;
  AlignedFloats sums;
  PrefetchList prefetches;
};

Workspace& ThisThreadsWorkspace() {
  thread_local Workspace workspace;
  return workspace;
}

/// A part of a product, and of its depth, whose right factor is packed.
struct Block {
  Factor a;  // rows.count x this part of the depth
  const float* right;
  Range rows;
  Range cols;
  bool is_first = true;  // of the depth
  bool is_last = true;
  std::array<Factor, 2> upcoming;  // what the next block will read
};

void MultiplyBlock(const Block& block, const Epilogue& epilogue) {
  const Factor& a = block.a;
  const TileKernels& kernels = KernelsFor(a);
  Workspace& space = ThisThreadsWorkspace();
  const int depth = kernels.PackedDepth(a.cols());
  // Rows that are whole words already are read where they lie, unless a step takes a cache line of
  // each: those must be aligned.
  const bool packs =
      a.is_transposed() || kernels.step_words > 1 || RegionOf(a).row_bytes != depth * sizeof(float);
  const int packed_rows = PackedRows(kernels);
  const MatrixView left = Scratch(space.left, packed_rows, depth);
  const bool keeps_sums = !block.is_first || !block.is_last;
  const MatrixView sums =
      Scratch(space.sums, keeps_sums ? a.rows() : kernels.tile_rows, block.cols.count);
  const int strips = CeilDiv(a.rows(), kernels.tile_rows);
  std::array upcoming = {LineWalker(block.upcoming[0], strips),
                         LineWalker(block.upcoming[1], strips)};

  for (int r = 0; r < a.rows(); r += kernels.tile_rows) {
    const int rows = std::min(a.rows() - r, kernels.tile_rows);
    if (packs && r % packed_rows == 0) {
      kernels.pack_left(a.RowRange(r, std::min(a.rows() - r, packed_rows)), left);
    }
    space.prefetches.Clear();
    for (const Factor& matrix : epilogue.touched) {
      if (!block.is_last || matrix.bytes() == 0) continue;
      space.prefetches.Add(
          matrix.RowRange(block.rows.first + r, rows).ColRange(block.cols.first, sums.cols()));
    }
    for (LineWalker& walker : upcoming) space.prefetches.AddShare(walker);

    const ConstRegion words =
        RegionOf(packs ? left.RowRange(r % packed_rows, rows) : a.RowRange(r, rows));
    const Strip strip{.left = words.data,
                      .left_stride_bytes = static_cast<ptrdiff_t>(words.stride_bytes),
                      .right = block.right,
                      .depth = depth,
                      .sums = sums.RowRange(keeps_sums ? r : 0, rows),
                      .accumulates = !block.is_first,
                      .prefetches = space.prefetches.lines()};
    kernels.multiply(strip);
    if (block.is_last) epilogue.take(block.rows.first + r, block.cols.first, strip.sums);
  }
}

/// Blocks of columns with a depth of `words`, which fill `fifths` of the second-level cache.
Pieces CutColumns(Range cols, int words, int fifths, const TileKernels& kernels) {
  static const int64_t cache_words = std::max(sysconf(_SC_LEVEL2_CACHE_SIZE), 640L << 10) / 4;
  const int fitting = std::min<int64_t>(cache_words * fifths / 5 / std::max(words, 1), kMostCols);
  return {cols, std::max(fitting / kernels.tile_cols, 1) * kernels.tile_cols, kernels.tile_cols};
}

size_t PackedSize(int words, int cols, const TileKernels& kernels) {
  return size_t(RoundUp(words, kernels.lanes)) * RoundUp(cols, kernels.lanes);
}

/// A transposed left factor is packed again for each block of columns, so it gets wide and shallow
/// ones.
Pieces CutDepth(const Factor& a) {
  const TileKernels& kernels = KernelsFor(a);
  const int words = a.is_transposed() ? std::min(kernels.block_words, 256) : kernels.block_words;
  return {{0, a.cols()}, words * kernels.word_depth, 16 * kernels.word_depth};
}

Pieces CutRows(Range rows, const Pieces& depths, const Pieces& widths, const TileKernels& kernels) {
  // Pieces of a single depth share their packed columns, and so may be as small as a task can be.
  constexpr double kLeastTaskNanoseconds = 30'000;
  const int packed_rows = PackedRows(kernels);
  const double each =
      ProductNanoseconds(packed_rows, std::max(widths.size(), 1), depths.size(), kernels.speedup);
  const int small = packed_rows * static_cast<int>(std::ceil(kLeastTaskNanoseconds / each));
  return {rows, depths.count() > 1 ? RoundUp(kMostRows, packed_rows) : small, kernels.tile_rows};
}

Factor PartOf(const Factor& matrix, Range down, Range across) {
  return matrix.RowRange(down.first, down.count).ColRange(across.first, across.count);
}

/// One of some shares of a matrix, each of which is whole rows in memory.
Factor StoredShareOf(const Factor& matrix, int share, int shares) {
  if (matrix.is_transposed()) return StoredShareOf(Transposed(matrix), share, shares);
  return PartOf(matrix, ShareOf(matrix.rows(), share, shares), {0, matrix.cols()});
}

}  // namespace

ProductPart::ProductPart(const Factor& a, const Factor& b, Range rows, Range cols)
    : a_(a),
      b_(b),
      depths_(CutDepth(a)),
      widths_(CutColumns(cols, depths_.size() / KernelsFor(a).word_depth, a.is_transposed() ? 2 : 1,
                         KernelsFor(a))),
      heights_(CutRows(rows, depths_, widths_, KernelsFor(a))),
      tasks_(rows.count > 0 && cols.count > 0 ? widths_.count() * heights_.count() : 0) {}

void ProductPart::Work(const Epilogue& epilogue) {
  for (int task = 0, packed = -1; started_++ < tasks_; ++task) RunTask(task, packed, epilogue);
}

void ProductPart::Help(const Epilogue& epilogue) {
  if (started_ >= tasks_) return;  // looking first leaves the cache line with its owner
  for (int packed = -1; started_++ < tasks_;) RunTask(tasks_ - ++helped_, packed, epilogue);
}

Factor ProductPart::Left(int task, int k) const {
  return PartOf(a_, heights_[task % heights_.count()], depths_[k]);
}

Factor ProductPart::Right(int task, int k) const {
  return PartOf(b_, depths_[k], widths_[task / heights_.count()]);
}

std::array<Factor, 2> ProductPart::Upcoming(int task, int k) const {
  const bool is_deep = depths_.count() > 1;
  const int next_k = (k + 1) % depths_.count();
  const int next_task = next_k == 0 ? task + 1 : task;
  std::array<Factor, 2> upcoming;
  if (next_task == tasks_) return upcoming;
  // A left factor is worth fetching if it is far away, or used for too few columns to wait for it.
  if (a_.is_transposed() ? is_deep && widths_.count() == 1
                         : !is_deep && a_.bytes() > 64 * kCachedBytes) {
    upcoming[0] = Left(next_task, next_k);
  }
  if (b_.bytes() <= kCachedBytes) return upcoming;
  if (is_deep) {
    upcoming[1] = Right(next_task, next_k);
  } else if (const int beside = task + heights_.count(); beside < tasks_) {
    upcoming[1] = StoredShareOf(Right(beside, 0), task % heights_.count(), heights_.count());
  }
  return upcoming;
}

void ProductPart::RunTask(int task, int& packed, const Epilogue& epilogue) const {
  const TileKernels& kernels = KernelsFor(a_);
  const int column = task / heights_.count();
  float* right = ThisThreadsWorkspace().right.Reserve(
      PackedSize(depths_.size() / kernels.word_depth, widths_.size(), kernels));
  for (int k = 0; k < depths_.count(); ++k) {
    if (depths_.count() > 1 || std::exchange(packed, column) != column) {
      kernels.pack_right(Right(task, k), right);
    }
    MultiplyBlock({.a = Left(task, k),
                   .right = right,
                   .rows = heights_[task % heights_.count()],
                   .cols = widths_[column],
                   .is_first = k == 0,
                   .is_last = k + 1 == depths_.count(),
                   .upcoming = Upcoming(task, k)},
                  epilogue);
  }
}

void PackedColumns::Pack(const Factor& b, Range cols) {
  const TileKernels& kernels = KernelsFor(b);
  cols_ = cols;
  const int words = kernels.PackedDepth(b.rows());
  kernels.pack_right(b.ColRange(cols.first, cols.count),
                     words_.Reserve(PackedSize(words, cols.count, kernels)));
}

void PackedColumns::Multiply(const Factor& a, bool backwards, const Epilogue& epilogue) const {
  if (cols_.count == 0) return;
  const TileKernels& kernels = KernelsFor(a);
  const int words = kernels.PackedDepth(a.cols());
  const Pieces widths = CutColumns(cols_, words, /*fifths=*/1, kernels);
  for (int i = 0; i < widths.count(); ++i) {
    const Range width = widths[backwards ? widths.count() - 1 - i : i];
    MultiplyBlock({.a = a,
                   .right = words_.data() + int64_t{width.first - cols_.first} * words,
                   .rows = {0, a.rows()},
                   .cols = width},
                  epilogue);
  }
}

}  // namespace doppio

// A block of the right factor is packed into the second-level cache, and every strip of the left
// one passes over it from the first level. Meanwhile the next block is on its way from memory.
//
// A sum runs through its depth in order, however that is cut. So the sizes here, and the size of
// the cache, change the speed alone.
#include "cumatrix/cpu/blocked-product.h"

#include <unistd.h>

#include <algorithm>
#include <vector>

#include "cumatrix/cpu/prefetch-list.h"

namespace doppio {
namespace {

// Rows of the left factor that are packed at once: whole tiles, and whole vectors.
constexpr int kPackedRows = 48;
// Rows whose partial sums are kept from one block of the depth to the next.
constexpr int kMostRows = 11 * kPackedRows;
constexpr int kMostCols = 512;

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
  const TileKernels& kernels = ActiveTileKernels(a.is_bf16());
  Workspace& space = ThisThreadsWorkspace();
  const int depth = CeilDiv(a.cols(), kernels.word_depth);
  // Rows that are whole words already are read where they lie.
  const bool packs = a.is_transposed() || RegionOf(a).row_bytes != depth * sizeof(float);
  const int left_stride = RoundUp(depth, 32) + 16;  // an odd number of cache lines
  const MatrixView left(space.left.Reserve(kPackedRows * left_stride), kPackedRows, depth,
                        left_stride);
  const bool keeps_sums = !block.is_first || !block.is_last;
  const int sums_rows = keeps_sums ? a.rows() : kTileRows;
  const int sums_stride = RoundUp(block.cols.count, kernels.lanes);
  const MatrixView sums(space.sums.Reserve(sums_rows * sums_stride), sums_rows, block.cols.count,
                        sums_stride);
  const int strips = CeilDiv(a.rows(), kTileRows);
  std::array upcoming = {LineWalker(block.upcoming[0], strips),
                         LineWalker(block.upcoming[1], strips)};
  const bool left_is_far = !a.is_transposed() && a.bytes() > 32 * kCachedBytes;

  for (int r = 0; r < a.rows(); r += kTileRows) {
    const int rows = std::min(a.rows() - r, kTileRows);
    if (packs && r % kPackedRows == 0) {
      kernels.pack_left(a.RowRange(r, std::min(a.rows() - r, kPackedRows)), left);
    }
    space.prefetches.Clear();
    for (const Factor& matrix : epilogue.touched) {
      if (!block.is_last || matrix.bytes() == 0) continue;
      space.prefetches.Add(
          matrix.RowRange(block.rows.first + r, rows).ColRange(block.cols.first, sums.cols()));
    }
    if (left_is_far && r + kPackedRows + rows <= a.rows()) {
      space.prefetches.Add(a.RowRange(r + kPackedRows, rows));
    }
    for (LineWalker& walker : upcoming) space.prefetches.AddShare(walker);

    const ConstRegion words =
        RegionOf(packs ? left.RowRange(r % kPackedRows, rows) : a.RowRange(r, rows));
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

/// Blocks of columns with a depth of `words`, which fill `fifths` of the second-level cache.
Pieces CutColumns(Range cols, int words, int fifths, const TileKernels& kernels) {
  static const int64_t cache_words = std::max(sysconf(_SC_LEVEL2_CACHE_SIZE), 640L << 10) / 4;
  const int fitting = std::min<int64_t>(cache_words * fifths / 5 / std::max(words, 1), kMostCols);
  return {cols, std::max(fitting / kernels.tile_cols, 1) * kernels.tile_cols, kernels.tile_cols};
}

size_t PackedSize(int words, int cols, const TileKernels& kernels) {
  return size_t(RoundUp(words, kernels.lanes)) * RoundUp(cols, kernels.lanes);
}

}  // namespace

void MultiplyPart(const Factor& a, const Factor& b, Range rows, Range cols,
                  const Epilogue& epilogue) {
  if (rows.count == 0 || cols.count == 0) return;
  const TileKernels& kernels = ActiveTileKernels(b.is_bf16());
  // A transposed left factor is packed again for each block of columns, so it gets wide ones.
  const int most_words = a.is_transposed() ? 256 : 512;
  const Pieces depths({0, b.rows()}, most_words * kernels.word_depth, 16 * kernels.word_depth);
  const int words = depths.size() / kernels.word_depth;
  const Pieces widths = CutColumns(cols, words, a.is_transposed() ? 2 : 1, kernels);
  const Pieces heights(rows, depths.count() > 1 ? kMostRows : RoundUp(rows.count, kTileRows),
                       kTileRows);
  float* packed = ThisThreadsWorkspace().right.Reserve(PackedSize(words, widths.size(), kernels));

  // Blocks are numbered by depth first, then by column, and last by row.
  const auto depth_of = [&](int i) { return depths[i % depths.count()]; };
  const auto cols_of = [&](int i) { return widths[i / depths.count() % widths.count()]; };
  const auto rows_of = [&](int i) { return heights[i / depths.count() / widths.count()]; };
  const auto part = [](const Factor& matrix, Range down, Range across) {
    return matrix.RowRange(down.first, down.count).ColRange(across.first, across.count);
  };
  const int count = heights.count() * widths.count() * depths.count();
  for (int i = 0; i < count; ++i) {
    kernels.pack_right(part(b, depth_of(i), cols_of(i)), packed);
    Block block{.a = part(a, rows_of(i), depth_of(i)),
                .right = packed,
                .rows = rows_of(i),
                .cols = cols_of(i),
                .is_first = depth_of(i).first == 0,
                .is_last = depth_of(i).end() == b.rows()};
    if (i + 1 < count && b.bytes() > kCachedBytes) {
      block.upcoming[0] = part(b, depth_of(i + 1), cols_of(i + 1));
    }
    // A narrow product spends less time on each block of the left factor than its fetching takes.
    if (i + 1 < count && a.is_transposed() && widths.count() == 1) {
      block.upcoming[1] = part(a, rows_of(i + 1), depth_of(i + 1));
    }
    MultiplyBlock(block, epilogue);
  }
}

void PackedColumns::Pack(const Factor& b, Range cols) {
  const TileKernels& kernels = ActiveTileKernels(b.is_bf16());
  cols_ = cols;
  const int words = CeilDiv(b.rows(), kernels.word_depth);
  kernels.pack_right(b.ColRange(cols.first, cols.count),
                     words_.Reserve(PackedSize(words, cols.count, kernels)));
}

void PackedColumns::Multiply(const Factor& a, bool backwards, const Epilogue& epilogue) const {
  if (cols_.count == 0) return;
  const TileKernels& kernels = ActiveTileKernels(a.is_bf16());
  const int words = CeilDiv(a.cols(), kernels.word_depth);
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

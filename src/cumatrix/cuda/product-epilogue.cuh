// How a block of our product (product.cu) hands its tile of sums to an element-wise op.
#pragma once

#include "cumatrix/cuda/four-wide.cuh"
#include "cumatrix/cuda/product-pipeline.cuh"

namespace doppio {

/// The view that product.cu has of a product.
struct Product : Depth {
  Source a;
  Source b;
  int rows;
  int cols;
  bool op_is_aligned;
  std::span<const std::byte> next;  // to prefetch

  template <typename Tile>
  __device__ Slabs SlabsOf(int step) const {
    return {{a, Tile::first_row(), step * kBox}, {b, Tile::first_col(), step * kBox}, steps};
  }
  __device__ void PrefetchDescriptions() const {
    PrefetchDescription(a.map);
    PrefetchDescription(b.map);
  }
  template <typename Tile>
  __device__ void Fetch(int step, typename Tile::Stage& stage, Barrier& filled) const {
    CopySlabs<Tile>(*this, step, stage, filled);
  }
};

/// For the workers, and this block's share of the tile's rows. A thread keeps to four columns. It
/// takes its rows in batches, and the op's loads run as far ahead as the registers allow.
///
/// A block that IsInside() runs straight code, in which a batch's rows overlap. That halves its
/// time, since a scheduler has too few warps to hide the branches of an edge.
template <typename Tile, typename Op, bool kIsInside>
class TileEpilogue {
 public:
  using Row = typename Tile::Row;

  __device__ static bool IsInside(const Product& product) {
    return product.op_is_aligned &&
           (kChecksRows || Tile::first_row() + Tile::kRows <= product.rows) &&
           Tile::first_col() + Tile::kCols <= product.cols && Splits() <= kBatches;
  }

  __device__ TileEpilogue(const Product& product, const Op& op)
      : op_(op),
        columns_(kIsInside ? Columns::Whole(col())
                           : Columns(col(), product.cols, product.op_is_aligned)),
        begin_(product.Share(Tile::kRows) + threadIdx.x / kRowThreads),
        end_(columns_.empty()
                 ? 0
                 : min(product.Share(Tile::kRows, 1), product.rows - Tile::first_row())) {}

  /// Brings what the op will load from memory to L2, if that may be large.
  __device__ void Prefetch() const {
    if constexpr (std::is_base_of_v<Update, Op>) {
      PrefetchWeights(op_.target.value, op_.target.velocity);
      if constexpr (FourWide<Op>::kStates > 1) PrefetchLines(op_.target.squares);
    }
    if constexpr (std::is_same_v<Op, RbmUpdate>) PrefetchWeights(op_.value, op_.velocity);
  }

  /// These two come before and after the sums are in registers.
  __device__ void LoadBefore() {
    wide_.Start(op_, columns_);
    if constexpr (kHasRoomBesideSums) LoadAhead();
  }
  __device__ void LoadAfter() {
    if constexpr (!kHasRoomBesideSums) LoadAhead();
  }

  /// `rows` is this block's tile, and the other blocks of the cluster have theirs at that place.
  __device__ void Finish(Row* rows) {
    constexpr int kUnrolled = kAhead == 1 ? 1 : kBatches;
#pragma unroll kUnrolled
    for (int b = 0; b < kBatches; ++b) {
      const int first = begin_ + b * kBatchRows;
      if (first >= end_) break;
      Take(b % kAhead, first, rows);
      if (b + kAhead < kBatches) Load(b % kAhead, first + kAhead * kBatchRows);
    }
  }

 private:
  // A row of Adam is so much work that its branch costs little, and a slow tile at the edge much.
  static constexpr bool kChecksRows = sizeof(typename FourWide<Op>::Row) > 2 * sizeof(FourFloats);
  static constexpr int kRowThreads = Tile::kCols / 4;
  static constexpr int kRowsAtOnce = kWorkers / kRowThreads;
  static constexpr int kBatch = Tile::kRows / 32;
  static constexpr int kBatchRows = kBatch * kRowsAtOnce;
  static constexpr int kBatches = Tile::kRows / kBatchRows;
  // Without warpgroups the factors need registers too.
  static constexpr bool kHasRoomBesideSums =
      Tile::kCols <= kBox && (kHasWarpgroups || Tile::kRows <= kBox || !kChecksRows);
  // The loads may take 48 of the registers that the sums had.
  static constexpr int kRoom = 48 * 4 / (kBatch * sizeof(typename FourWide<Op>::Row));
  static constexpr int kAhead = kIsInside || kHasRoomBesideSums ? std::min(kBatches, kRoom) : 1;

  __device__ static int my_col() { return threadIdx.x % kRowThreads * 4; }
  __device__ static int col() { return Tile::first_col() + my_col(); }

  __device__ void PrefetchWeights(const WeightsView& weights, ConstMatrixView velocity) const {
    PrefetchLines(weights.upper());
    PrefetchLines(weights.lower());
    PrefetchLines(velocity);
  }

  /// The threads that share a line of 128 bytes take turns with the rows.
  template <typename T>
  __device__ void PrefetchLines(BasicMatrixView<T> matrix) const {
    constexpr int kSharers = std::min<int>(128 / (4 * sizeof(T)), kRowThreads);
    if (matrix.empty()) return;
    for (int r = begin_ + threadIdx.x % kSharers * kRowsAtOnce; r < end_;
         r += kSharers * kRowsAtOnce) {
      PrefetchLine(&matrix(Tile::first_row() + r, columns_.first()));
    }
  }

  template <typename Body>
  __device__ void ForEachInBatch(int first, const Body& body) const {
    if (first >= end_) return;
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      if (const int r = first + i * kRowsAtOnce; (kIsInside && !kChecksRows) || r < end_)
        body(i, r);
    }
  }

  __device__ void Load(int slot, int first) {
    ForEachInBatch(first, [&](int i, int r) {
      loaded_[slot][i] = wide_.Load(op_, Tile::first_row() + r, columns_);
    });
  }

  __device__ void LoadAhead() {
#pragma unroll
    for (int b = 0; b < kAhead; ++b) Load(b, begin_ + b * kBatchRows);
  }

  __device__ void Take(int slot, int first, Row* rows) {
    const auto read = [](const Row& row) {
      return reinterpret_cast<const FourFloats&>(row[my_col()]);
    };
    FourFloats sums[kBatch];
    ForEachInBatch(first, [&](int i, int r) { sums[i] = read(rows[r]); });
#pragma unroll 1
    for (unsigned other = 1; other < Splits(); ++other) {
      const auto* part = InOtherSplit(rows, other);
      ForEachInBatch(first, [&](int i, int r) {
        const FourFloats terms = read(part[r]);
#pragma unroll
        for (int j = 0; j < 4; ++j) sums[i][j] += terms[j];
      });
    }
    ForEachInBatch(first, [&](int i, int r) {
      wide_.Take(op_, Tile::first_row() + r, columns_, loaded_[slot][i], sums[i]);
    });
  }

  const Op& op_;
  Columns columns_;
  int begin_;  // rows of the tile
  int end_;
  FourWide<Op> wide_;
  typename FourWide<Op>::Row loaded_[kAhead][kBatch];
};

}  // namespace doppio

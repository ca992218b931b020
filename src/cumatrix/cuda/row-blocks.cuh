// The GPU's loop for the ops of row blocks (see ops/row-blocks.h). It serves their own kernel and
// the epilogues of a ProductSum.
#pragma once

#include "cumatrix/cuda/cuda-stream.h"
#include "cumatrix/cuda/patch-rows.cuh"
#include "cumatrix/cuda/philox.cuh"

namespace doppio {

/// A warp works on a patch of kPatchRows by this many columns. A row of it is a line of the cache,
/// in bfloat16, and its rows are as many as a warp gets from the tensor cores.
inline constexpr int kPatchCols = 64;
inline constexpr int kBlockWarps = kBlockRows / kPatchRows;

/// Shared memory in which the warps of a block add their sums up.
template <int kWarps = kBlockWarps>
struct alignas(16) WarpSums {
  float of_columns[2][kWarps][kPatchCols];
  float real_rows[kWarps];
};

/// What the compiler may know of an op's operands.
enum class PatchKind {
  kPackedWhole,    // as the next, and the width divides by 4, so no store needs to be split
  kPacked,         // see BlockOperands::ReadsPacked()
  kPackedDropout,  // the same, with dropout
  kAny,
};

/// One thread's part of patches that lie below each other: four columns of every other row.
///
/// Load() starts all loads of a patch, and Map() is straight code, in which the rows overlap. A
/// product can run between the two. The first kGiven inputs come from the caller.
template <typename Op, PatchKind kKind, int kGiven = 0>
class PatchWorker {
 public:
  static constexpr int kRows = kPatchRows / 2;
  using Given = FourFloats[kRows];

  /// This thread's row i and its first column, within the patch.
  __device__ static int my_row(int i) { return threadIdx.x % kWarpSize / kAcross + 2 * i; }
  __device__ static int my_col() { return threadIdx.x % kAcross * 4; }

  __device__ PatchWorker(const Op& op, const BlockOperands& m, int first_col,
                         bool is_aligned = true)
      : op_(op),
        m_(m),
        first_col_(first_col),
        at_(kIsPacked ? Columns::Whole(first_col + my_col())
                      : Columns(first_col + my_col(), m.cols, is_aligned)) {
#pragma unroll
    for (int i = 0; i < 4; ++i) columns_[i] = op.ColumnAt(min(at_.first() + i, m.cols - 1));
  }

  /// A bit for each row of a patch that counts in the sums. For the whole warp.
  __device__ static unsigned RealRows(const BlockOperands& m, int first_row) {
    if constexpr (Op::kSums == 0) return 0;
    const int lane = threadIdx.x % kWarpSize;
    const int r = first_row + lane;
    return __ballot_sync(kWholeWarp, lane < kPatchRows && r < m.rows && m.mask.IsReal(r));
  }

  __device__ void Load(int first_row) {
    row_ = first_row + my_row(0);
#pragma unroll
    for (int k = kGiven; k < Op::kInputs; ++k) {
      const MixedView& matrix = m_.inputs[k].matrix;
      kIsPacked || matrix.has_rounded() ? Load(k, matrix.rounded()) : Load(k, MatrixView(matrix));
    }
  }

  /// Beyond the result's rows, `given` must be 0.
  __device__ void Map(const Given& given, unsigned real_rows) {
    real_rows_ += __popc(real_rows);
    const unsigned own_real_rows = real_rows >> my_row(0);
    FourFloats y[kRows];
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      FourFloats x[3] = {given[i]};
#pragma unroll
      for (int k = kGiven; k < Op::kInputs; ++k) x[k] = Widen(k, loaded_[i][k]);
      y[i] = MapRow(row_ + 2 * i, x, (own_real_rows >> 2 * i & 1) != 0 ? 1 : 0);
    }
    if (m_.y.has_floats()) Store(MatrixView(m_.y), y);
    if (m_.y.has_rounded()) Store(m_.y.rounded(), y);
  }

  /// Writes the sums of all patches so far, over kWarps warps, to a row of the block sums. All
  /// their threads must call this, and `sync` is their barrier.
  template <int kWarps, typename Sync>
  __device__ void WriteSums(int row, WarpSums<kWarps>& parts, const Sync& sync) {
    const int warp = threadIdx.x / kWarpSize;
#pragma unroll
    for (int k = 0; k < Op::kSums; ++k) {
#pragma unroll
      for (int i = 0; i < 4; ++i) sums_[k][i] += __shfl_xor_sync(kWholeWarp, sums_[k][i], kAcross);
      if (my_row(0) == 0)
        reinterpret_cast<FourFloats&>(parts.of_columns[k][warp][my_col()]) = sums_[k];
    }
    if (threadIdx.x % kWarpSize == 0) parts.real_rows[warp] = real_rows_;
    sync();
    ForEachSum([&](int k, int c, int place) {
      float sum = 0;
#pragma unroll
      for (int w = 0; w < kWarps; ++w)
        sum += k < Op::kSums ? parts.of_columns[k][w][c] : parts.real_rows[w];
      m_.block_sums(row, place) = sum;
    });
  }

  __device__ void ClearSums(int row) const {
    ForEachSum([&](int /*k*/, int /*c*/, int place) { m_.block_sums(row, place) = 0; });
  }

 private:
  static constexpr bool kIsPacked = kKind != PatchKind::kAny;
  static constexpr bool kMayDrop = kKind == PatchKind::kPackedDropout || kKind == PatchKind::kAny;
  static constexpr int kAcross = kPatchCols / 4;
  using Column = decltype(std::declval<Op>().ColumnAt(0));

  /// To do this in Load() would wait for the loads.
  __device__ FourFloats Widen(int input, uint4 bits) const {
    return kIsPacked || m_.inputs[input].matrix.has_rounded() ? Unpack({bits.x, bits.y})
                                                              : std::bit_cast<FourFloats>(bits);
  }

  __device__ FourFloats MapRow(int r, const FourFloats (&x)[3], float real) {
    const FourFloats keep = kMayDrop ? DrawFactors(m_.dropout, r, at_) : FourFloats{1, 1, 1, 1};
    FourFloats y;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const MappedCell mapped = op_.Map(columns_[i], {{x[0][i], x[1][i], x[2][i]}, keep[i], real});
      y[i] = mapped.y;
#pragma unroll
      for (int k = 0; k < Op::kSums; ++k) sums_[k][i] += mapped.terms[k];
    }
    return y;
  }

  /// Of input k, in which `matrix` is the copy to read.
  template <typename T>
  __device__ void Load(int k, BasicMatrixView<T> matrix) {
    const PlacedRows& input = m_.inputs[k];
    const int rows = at_.first() < m_.cols ? input.RowsWithin(m_.rows) : 0;
    if (!kIsPacked && (!at_.are_whole() || input.resampling.has_short_steps())) {
#pragma unroll
      for (int i = 0; i < kRows; ++i) {
        const int row = row_ + 2 * i < m_.rows ? input.RowFor(row_ + 2 * i) : -1;
        loaded_[i][k] = row >= 0 && row < rows ? LoadSlowly(&matrix(row, 0)) : uint4{};
      }
    } else if (input.resampling.is_none()) {
      const PatchRows from(matrix, row_ - input.first_row, rows, at_.first());
#pragma unroll
      for (int i = 0; i < kRows; ++i) loaded_[i][k] = from.Load(i);
    } else {
      // RowFor() divides, but the patch lies in two steps at most.
      constexpr int kLast = 2 * (kRows - 1);
      const int streams = input.resampling.streams;
      const int left_in_step = streams - (row_ - input.first_row + streams) % streams;
      const auto start = [&](int later) {
        const int row = row_ + later < m_.rows ? input.RowFor(row_ + later) : -1;
        return row < 0 ? -kPatchRows : row - later;
      };
      const int near = start(0);
      const int far = start(kLast);
#pragma unroll
      for (int i = 0; i < kRows; ++i)
        loaded_[i][k] =
            PatchRows(matrix, 2 * i < left_in_step ? near : far, rows, at_.first()).Load(i);
    }
  }

  __device__ uint4 LoadSlowly(const float* row) const {
    return std::bit_cast<uint4>(at_.Load(row));
  }
  __device__ uint4 LoadSlowly(const Bf16* row) const {
    const uint2 packed = at_.LoadPacked(row);
    return {packed.x, packed.y};
  }

  template <typename T>
  __device__ void Store(BasicMatrixView<T> matrix, const FourFloats (&y)[kRows]) const {
    const bool are_whole = at_.are_whole() && at_.first() + 4 <= m_.cols;
    const PatchRows rows(matrix, row_, are_whole ? m_.rows : 0, at_.first());
#pragma unroll
    for (int i = 0; i < kRows; ++i) rows.Store(i, y[i]);
    if (kKind == PatchKind::kPackedWhole || are_whole || at_.first() >= m_.cols) return;
    const Columns one_by_one(at_.first(), m_.cols, /*are_aligned=*/false);
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      if (row_ + 2 * i < m_.rows) one_by_one.StoreAs(&matrix(row_ + 2 * i, 0), y[i]);
    }
  }

  /// Gives a thread sum k of column c, and its column among the block sums. The count is the last
  /// sum.
  template <typename Body>
  __device__ void ForEachSum(const Body& body) const {
    const int k = threadIdx.x / kPatchCols;
    const int c = threadIdx.x % kPatchCols;
    const int end = k < Op::kSums ? m_.cols : k == Op::kSums ? 1 : 0;
    if (first_col_ + c < end) body(k, c, k * m_.cols + first_col_ + c);
  }

  const Op& op_;
  const BlockOperands& m_;
  int first_col_;
  Columns at_;
  Column columns_[4];
  FourFloats sums_[2] = {};
  int real_rows_ = 0;

  // Of the present patch.
  int row_;  // this thread's first
  uint4 loaded_[kRows][Op::kInputs];
};

}  // namespace doppio

// The GPU's loop for the ops of row blocks (see ops/row-blocks.h). It serves their own kernel and
// the epilogue of product-sum.cu.
#pragma once

#include "cumatrix/cuda/cuda-stream.h"
#include "cumatrix/cuda/philox.cuh"

namespace doppio {

inline constexpr int kStripCols = 64;  // a line of the cache, in bfloat16
inline constexpr int kStripThreads = 256;

/// Shared memory for the warps' sums.
using StripSums = float[2][kStripThreads / kWarpSize][kStripCols];

/// What the compiler may know of an op's operands.
enum class StripKind {
  kPacked,         // see BlockOperands::ReadsPacked()
  kPackedDropout,  // the same, with dropout
  kAny,
};

/// One thread's part of a block of rows by kStripCols columns: four columns of every 16th row. All
/// loads of a batch of rows go out before the first is used. The first kGiven inputs are not
/// loaded.
template <typename Op, StripKind kKind, int kGiven = 0>
class StripWorker {
 public:
  __device__ StripWorker(const Op& op, const BlockOperands& m, int begin_row, int end_row,
                         int first_col)
      : op_(op),
        m_(m),
        first_col_(first_col),
        at_(kIsPacked ? Columns::Whole(first_col + my_col())
                      : Columns(first_col + my_col(), m.cols, /*are_aligned=*/false)),
        begin_(begin_row + threadIdx.x / kAcross),
        end_(at_.first() < m.cols ? end_row : 0) {}

  /// Within the strip.
  __device__ static int my_col() { return threadIdx.x % kAcross * 4; }

  /// given(r) has the four values of input 0, if kGiven is 1.
  template <typename Given>
  __device__ void Run(const Given& given) {
    decltype(op_.ColumnAt(0)) columns[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) columns[i] = op_.ColumnAt(min(at_.first() + i, m_.cols - 1));
#pragma unroll 1
    for (int first = begin_; first < end_; first += kBatch * kDown) {
      Loaded loaded[kBatch][Op::kInputs];
#pragma unroll
      for (int b = 0; b < kBatch; ++b) {
#pragma unroll
        for (int k = kGiven; k < Op::kInputs; ++k)
          loaded[b][k] = Load(m_.inputs[k], first + b * kDown);
      }
#pragma unroll
      for (int b = 0; b < kBatch; ++b) {
        const int r = first + b * kDown;
        if (r >= end_) break;
        FourFloats x[3] = {};
        if constexpr (kGiven > 0) x[0] = given(r);
#pragma unroll
        for (int k = kGiven; k < Op::kInputs; ++k) x[k] = Widen(loaded[b][k]);
        MapRow(r, columns, x);
      }
    }
  }

  /// All kStripThreads threads must call this, and `sync` is their barrier.
  template <typename Sync>
  __device__ void WriteSums(int block, StripSums& parts, const Sync& sync) {
    constexpr int kWarps = kStripThreads / kWarpSize;
#pragma unroll
    for (int k = 0; k < Op::kSums; ++k) {
#pragma unroll
      for (int i = 0; i < 4; ++i) sums_[k][i] += __shfl_xor_sync(kWholeWarp, sums_[k][i], kAcross);
      if (threadIdx.x % kWarpSize < kAcross)
        reinterpret_cast<FourFloats&>(parts[k][threadIdx.x / kWarpSize][my_col()]) = sums_[k];
    }
    sync();
    const int k = threadIdx.x / kStripCols;
    const int c = threadIdx.x % kStripCols;
    if (k < Op::kSums && first_col_ + c < m_.cols) {
      float sum = 0;
#pragma unroll
      for (int warp = 0; warp < kWarps; ++warp) sum += parts[k][warp][c];
      m_.block_sums(block, k * m_.cols + first_col_ + c) = sum;
    }
    if (first_col_ == 0 && threadIdx.x / kWarpSize == kWarps - 1) CountRealRows(block);
  }

 private:
  static constexpr bool kIsPacked = kKind != StripKind::kAny;
  static constexpr int kAcross = kStripCols / 4;
  static constexpr int kDown = kStripThreads / kAcross;
  static constexpr int kBatch = kKind == StripKind::kPacked ? kBlockRows / kDown : 2;
  using Loaded = std::conditional_t<kIsPacked, uint2, FourFloats>;

  __device__ static FourFloats Widen(FourFloats four) { return four; }
  __device__ static FourFloats Widen(uint2 packed) {
    return {__uint_as_float(packed.x << 16), __uint_as_float(packed.x & 0xffff0000),
            __uint_as_float(packed.y << 16), __uint_as_float(packed.y & 0xffff0000)};
  }

  __device__ Loaded Load(const PlacedRows& input, int r) const {
    if (r >= end_ || !input.Covers(r)) return {};
    const int row = r - input.first_row;
    if constexpr (kIsPacked) {
      return at_.LoadPacked(&input.matrix.rounded()(row, 0));
    } else {
      return input.matrix.has_rounded() ? Widen(at_.LoadPacked(&input.matrix.rounded()(row, 0)))
                                        : at_.Load(&input.matrix(row, 0));
    }
  }

  template <typename Column>
  __device__ void MapRow(int r, const Column (&columns)[4], const FourFloats (&x)[3]) {
    const FourFloats keep =
        kKind == StripKind::kPacked ? FourFloats{1, 1, 1, 1} : DrawFactors(m_.dropout, r, at_);
    const bool is_real = m_.mask.IsReal(r);
    FourFloats y;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const Mapped mapped = op_.Map(columns[i], {{x[0][i], x[1][i], x[2][i]}, keep[i], is_real});
      y[i] = mapped.y;
#pragma unroll
      for (int k = 0; k < Op::kSums; ++k) sums_[k][i] += mapped.terms[k];
    }
    if (m_.y.has_floats()) at_.Store(&m_.y(r, 0), y);
    if (m_.y.has_rounded()) at_.StoreRounded(m_.y, r, y);
  }

  /// For one warp.
  __device__ void CountRealRows(int block) const {
    int count = 0;
    for (int i = threadIdx.x % kWarpSize; i < kBlockRows; i += kWarpSize) {
      const int r = block * kBlockRows + i;
      count += __popc(__ballot_sync(kWholeWarp, r < m_.rows && m_.mask.IsReal(r)));
    }
    if (threadIdx.x % kWarpSize == 0) m_.block_sums(block, Op::kSums * m_.cols) = count;
  }

  const Op& op_;
  const BlockOperands& m_;
  int first_col_;
  Columns at_;
  int begin_;
  int end_;
  FourFloats sums_[2] = {};
};

}  // namespace doppio

// Ampere's asynchronous copies (cp.async), by which the threads of a block bring boxes of a
// bfloat16 matrix to shared memory. The result is that of Hopper's TMA (tile-copy.cuh): rows are
// swizzled, and what lies beyond the matrix arrives as zeros.
#pragma once

#include "cumatrix/cuda/hints.cuh"
#include "cumatrix/cuda/product-tile.cuh"

namespace doppio {

/// The values of one copy, and of one row for ldmatrix: 16 bytes.
inline constexpr int kChunk = 8;

inline constexpr int kBoxRowBytes = kBox * sizeof(Bf16);

/// Where the chunk from (row, col) on lies in a box, in bytes. Eight rows have it in different
/// banks.
__device__ inline uint32_t PlaceInBox(unsigned row, unsigned col) {
  return row * kBoxRowBytes + (col ^ row % 8 * kChunk) * sizeof(Bf16);
}

/// One worker's part in copying a factor's slabs, kOuter by kBox deep, one after the other.
template <DepthRuns kRuns, int kOuter>
class SlabCopier {
 public:
  __device__ void Seek(const Slab& slab) {
    const BasicMatrixView<const Bf16> matrix = slab.source.matrix;
    const int col = (kIsAlong ? slab.depth : slab.outer) + my_col();
    row_ = (kIsAlong ? slab.outer : slab.depth) + my_row();
    rows_ = matrix.rows();
    cols_left_ = matrix.cols() - col;
    stride_ = matrix.stride();
    first_ = &matrix(row_, col);
  }

  __device__ void Advance() {
    kIsAlong ? cols_left_ -= kBox : row_ += kBox;
    first_ += kIsAlong ? kBox : int64_t{kBox} * stride_;
  }

  /// If `is_wanted`, starts to copy the chunks that lie wholly inside or outside the matrix, into
  /// neighbouring boxes at a shared address. It has no branch, so it can run between the tensor
  /// cores' instructions.
  __device__ void CopyWholeChunks(uint32_t boxes, bool is_wanted) const {
    ForEachChunk<kRows>(
        boxes, [&](uint32_t to, const Bf16* from, int values, bool has_row, bool is_mine) {
          asm volatile(
              "{ .reg .pred p, zeros; setp.ne.u32 p, %2, 0; setp.eq.u32 zeros, %3, 0;"
              "@p cp.async.cg.shared.global.L2::128B [%0], [%1], 16, zeros; }" ::"r"(to),
              "l"(from), "r"(int{is_wanted && is_mine && !IsCut(values)}),
              "r"(int{has_row && values > 0})
              : "memory");
        });
  }

  /// The others: where the matrix's last column is not that of a chunk.
  __device__ bool has_cut_chunks() const {
    return IsCut(cols_left_) || (kCols > kBox && IsCut(cols_left_ - kBox));
  }
  __device__ void CopyCutChunks(uint32_t boxes) const {
    ForEachChunk<1>(boxes,
                    [](uint32_t to, const Bf16* from, int values, bool has_row, bool is_mine) {
                      if (!is_mine || !IsCut(values)) return;
                      asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to),
                                   "l"(from), "r"(has_row ? values * int{sizeof(Bf16)} : 0)
                                   : "memory");
                    });
  }

 private:
  static constexpr bool kIsAlong = kRuns == kAlongRows;
  static constexpr int kRows = kIsAlong ? kOuter : kBox;  // of a slab as it is stored
  static constexpr int kCols = kIsAlong ? kBox : kOuter;
  static constexpr int kColsAtOnce = std::min(kCols, kBox);
  static constexpr int kRowsAtOnce = kWorkers * kChunk / kColsAtOnce;
  static_assert(kRows % kRowsAtOnce == 0);

  __device__ static int my_row() { return threadIdx.x * kChunk / kColsAtOnce; }
  __device__ static int my_col() { return threadIdx.x * kChunk % kColsAtOnce; }
  __device__ static bool IsCut(int values) { return values > 0 && values < kChunk; }

  /// `values` are those from the chunk to the end of its row. In a half-filled box, some workers
  /// have no chunk.
  template <int kUnrolled, typename Copy>
  __device__ void ForEachChunk(uint32_t boxes, const Copy& copy) const {
    const uint32_t to = boxes + place_;
#pragma unroll kUnrolled
    for (int r = 0; r < kRows; r += kRowsAtOnce) {
#pragma unroll
      for (int c = 0; c < kCols; c += kBox) {
        copy(to + r * kBoxRowBytes + c / kBox * kBoxBytes, first_ + int64_t{r} * stride_ + c,
             cols_left_ - c, static_cast<unsigned>(row_ + r) < rows_,
             c + kColsAtOnce <= kCols || c + my_col() < kCols);
      }
    }
  }

  // Of this worker's first chunk.
  uint32_t place_ = Kept(PlaceInBox(my_row(), my_col()));
  const Bf16* first_;
  int row_;
  int cols_left_;

  unsigned rows_;
  int stride_;
};

/// The copies that this thread has started since the last call become a group, even if there are
/// none.
__device__ inline void EndGroupOfCopies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

/// Until no more than the last `running` of this thread's groups are under way. The instruction
/// takes a constant, so beyond 2 this may wait for more.
__device__ inline void WaitForCopies(int running) {
  if (running >= 4) {  // NOLINT(bugprone-branch-clone): the instructions differ
    asm volatile("cp.async.wait_group 4;" ::: "memory");
  } else if (running >= 2) {
    asm volatile("cp.async.wait_group 2;" ::: "memory");
  } else if (running == 1) {
    asm volatile("cp.async.wait_group 1;" ::: "memory");
  } else {
    asm volatile("cp.async.wait_group 0;" ::: "memory");
  }
}

}  // namespace doppio

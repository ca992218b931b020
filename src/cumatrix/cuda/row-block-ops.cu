// The ops of row blocks as kernels of their own.
#include "cumatrix/cuda/row-blocks.cuh"
#include "cumatrix/cuda/stamps.cuh"
#include "cumatrix/cuda/turns.cuh"
#include "cumatrix/ops/batch-norm.h"

namespace doppio {
namespace {

constexpr int kThreads = kBlockWarps * kWarpSize;

// Neighbouring blocks take neighbouring columns, so that the card reads whole rows at a time. They
// start from the last rows, which the product before has left in the cache.
template <typename Op, PatchKind kKind>
__global__ void __launch_bounds__(kThreads, kKind == PatchKind::kAny || Op::kInputs > 2 ? 2 : 3)
    RowBlockKernel(Stamps stamps, const __grid_constant__ Op op,
                   const __grid_constant__ BlockOperands m, int across, bool is_aligned) {
  const Stamper stamper(stamps);
  const int block = (gridDim.x - 1 - blockIdx.x) / across;
  TakeTurn();
  PatchWorker<Op, kKind> worker(op, m, blockIdx.x % across * kPatchCols, is_aligned);
  const int row = block * kBlockRows + threadIdx.x / kWarpSize * kPatchRows;
  worker.Load(row);
  worker.Map({}, worker.RealRows(m, row));
  if constexpr (Op::kSums > 0) {
    __shared__ WarpSums<> parts;
    worker.WriteSums(block, parts, [] { __syncthreads(); });
  }
}

template <typename Op>
void ForEachRowBlock(CudaStream& stream, const Op& op) {
  using enum PatchKind;
  const BlockOperands m = op.operands();
  const auto kernel = !m.ReadsPacked(0)   ? RowBlockKernel<Op, kAny>
                      : m.dropout.drops() ? RowBlockKernel<Op, kPackedDropout>
                      : m.cols % 4 != 0   ? RowBlockKernel<Op, kPacked>
                                          : RowBlockKernel<Op, kPackedWhole>;
  const int across = CeilDiv(m.cols, kPatchCols);
  stream.Launch(
      kernel,
      LaunchShape{
          .grid = CeilDiv(m.rows, kBlockRows) * across, .block = kThreads, .start = Start::kEarly},
      op, m, across, m.IsAligned(0));
}

}  // namespace

void AddPlaced::RunCuda(CudaStream& stream) const { ForEachRowBlock(stream, *this); }
void SumBlocks::RunCuda(CudaStream& stream) const { ForEachRowBlock(stream, *this); }
void SumMoments::RunCuda(CudaStream& stream) const { ForEachRowBlock(stream, *this); }
void BatchNorm::RunCuda(CudaStream& stream) const { ForEachRowBlock(stream, *this); }
void SumNormDiffs::RunCuda(CudaStream& stream) const { ForEachRowBlock(stream, *this); }
void DiffBatchNorm::RunCuda(CudaStream& stream) const { ForEachRowBlock(stream, *this); }

}  // namespace doppio

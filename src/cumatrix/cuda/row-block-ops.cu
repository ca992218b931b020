// The ops of row blocks as kernels of their own.
#include "cumatrix/cuda/row-blocks.cuh"
#include "cumatrix/cuda/stamps.cuh"
#include "cumatrix/cuda/turns.cuh"
#include "cumatrix/ops/batch-norm.h"

namespace doppio {
namespace {

// Neighbouring blocks take neighbouring strips, so that the card reads whole rows at a time.
template <typename Op, StripKind kKind>
__global__ void __launch_bounds__(kStripThreads, 3)
    RowBlockKernel(Stamps stamps, const __grid_constant__ Op op,
                   const __grid_constant__ BlockOperands m, int strips) {
  const Stamper stamper(stamps);
  const int block = blockIdx.x / strips;
  StripWorker<Op, kKind> worker(op, m, block * kBlockRows, min((block + 1) * kBlockRows, m.rows),
                                blockIdx.x % strips * kStripCols);
  TakeTurn();
  worker.Run([](int /*r*/) { return FourFloats{}; });
  if constexpr (Op::kSums > 0) {
    __shared__ __align__(16) StripSums parts;
    worker.WriteSums(block, parts, [] { __syncthreads(); });
  }
}

template <typename Op>
void ForEachRowBlock(CudaStream& stream, const Op& op) {
  using enum StripKind;
  const BlockOperands m = op.operands();
  const auto kernel = !m.ReadsPacked(0)   ? RowBlockKernel<Op, kAny>
                      : m.dropout.drops() ? RowBlockKernel<Op, kPackedDropout>
                                          : RowBlockKernel<Op, kPacked>;
  const int strips = CeilDiv(m.cols, kStripCols);
  stream.Launch(kernel,
                LaunchShape{.grid = CeilDiv(m.rows, kBlockRows) * strips,
                            .block = kStripThreads,
                            .start = Start::kEarly},
                op, m, strips);
}

}  // namespace

void AddPlaced::RunCuda(CudaStream& stream) const { ForEachRowBlock(stream, *this); }
void SumMoments::RunCuda(CudaStream& stream) const { ForEachRowBlock(stream, *this); }
void BatchNorm::RunCuda(CudaStream& stream) const { ForEachRowBlock(stream, *this); }
void SumNormDiffs::RunCuda(CudaStream& stream) const { ForEachRowBlock(stream, *this); }
void DiffBatchNorm::RunCuda(CudaStream& stream) const { ForEachRowBlock(stream, *this); }

}  // namespace doppio

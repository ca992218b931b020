// The ops that draw a random number for each element.
#include "cumatrix/cuda/loops.cuh"
#include "cumatrix/cuda/philox.cuh"
#include "cumatrix/ops/dropout.h"
#include "cumatrix/ops/rbm.h"

namespace doppio {
namespace {

// Philox gives four numbers at a time, so a thread takes four columns.
template <typename Op>
struct FourDraws {
  Op op;

  __device__ void Element(int r, int group) const {
    const int first = 4 * group;
    const FourOf<uint32_t> random = Philox(op.key, op.Sequence(r), first);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (first + i < op.y.cols()) op.Apply(r, first + i, random[i]);
    }
  }
};

template <typename Op>
void DrawForEachElement(CudaStream& stream, const Op& op) {
  ForEachElement(stream, op.y.rows(), CeilDiv(op.y.cols(), 4), FourDraws<Op>{op});
}

}  // namespace

void Dropout::RunCuda(CudaStream& stream) const { DrawForEachElement(stream, *this); }
void SampleUnits::RunCuda(CudaStream& stream) const { DrawForEachElement(stream, *this); }

}  // namespace doppio

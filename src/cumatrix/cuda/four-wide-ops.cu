// The element-wise ops that move the most bytes, four columns at a time where the views allow.
#include "cumatrix/cuda/four-wide.cuh"
#include "cumatrix/cuda/loops.cuh"
#include "cumatrix/ops/arithmetic.h"

namespace doppio {

template <>
struct FourWide<RoundToBf16> {
  using Op = RoundToBf16;
  struct Row {};

  static bool IsAligned(const Op& op) { return HasAlignedFours(op.y); }

  __device__ void Start(const Op& /*op*/, Columns /*at*/) {}
  __device__ Row Load(const Op& /*op*/, int /*r*/, Columns /*at*/) const { return {}; }
  __device__ void Take(const Op& op, int r, Columns at, Row /*nothing*/, FourFloats y) const {
    at.StoreRounded(op.y, r, y);
  }
};

namespace {

template <typename Op>
struct InFours {
  Op op;
  ConstMatrixView input;
  bool is_aligned;

  __device__ void Element(int r, int group) const {
    const Columns at(4 * group, input.cols(), is_aligned);
    FourWide<Op> wide;
    wide.Start(op, at);
    wide.Take(op, r, at, wide.Load(op, r, at), at.Load(input, r));
  }
};

template <typename Op>
void ForEachFour(CudaStream& stream, ConstMatrixView input, const Op& op) {
  ForEachElement(stream, input.rows(), CeilDiv(input.cols(), 4),
                 InFours<Op>{op, input, HasAlignedFours(input) && FourWide<Op>::IsAligned(op)});
}

}  // namespace

template <typename Function>
void Activate<Function>::RunCuda(CudaStream& stream) const {
  ForEachFour(stream, x, *this);
}
template <typename Function>
void DiffActivate<Function>::RunCuda(CudaStream& stream) const {
  ForEachFour(stream, y_diff, *this);
}
template void Sigmoid::RunCuda(CudaStream&) const;
template void Tanh::RunCuda(CudaStream&) const;
template void Relu::RunCuda(CudaStream&) const;
template void DiffSigmoid::RunCuda(CudaStream&) const;
template void DiffTanh::RunCuda(CudaStream&) const;
template void DiffRelu::RunCuda(CudaStream&) const;

void RoundToBf16::RunCuda(CudaStream& stream) const { ForEachFour(stream, y, *this); }
void Update::RunCuda(CudaStream& stream) const { ForEachFour(stream, gradient, *this); }
void RbmUpdate::RunCuda(CudaStream& stream) const { ForEachFour(stream, statistics, *this); }

}  // namespace doppio

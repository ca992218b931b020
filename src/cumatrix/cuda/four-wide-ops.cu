// The element-wise ops that move the most bytes, with accesses of 16 bytes where the views allow.
#include "cumatrix/cuda/loops.cuh"
#include "cumatrix/ops/arithmetic.h"
#include "cumatrix/ops/update.h"

namespace doppio {
namespace {

struct alignas(8) FourBf16 {
  Bf16 x, y, z, w;
};

template <typename Four, typename T>
__device__ Four& At(BasicMatrixView<T> matrix, int r, int c) {
  return reinterpret_cast<Four&>(matrix(r, c));
}

template <typename T>
bool HasAlignedFours(BasicMatrixView<T> matrix) {
  return reinterpret_cast<uintptr_t>(matrix.data()) % (4 * sizeof(T)) == 0 &&
         matrix.stride() % 4 == 0;
}

__device__ void StoreRounded(const MixedView& to, int r, int c, float4 values) {
  At<FourBf16>(to.rounded(), r, c) = {ToBf16(values.x), ToBf16(values.y), ToBf16(values.z),
                                      ToBf16(values.w)};
}

__device__ void FourElements(const RoundToBf16& op, int r, int c) {
  StoreRounded(op.y, r, c, At<float4>(op.y, r, c));
}

__device__ void FourElements(const Update& op, int r, int c) {
  const auto& [rule, value, velocity] = op.target;
  const float4 g = At<const float4>(op.gradient, r, c);
  float4 w = At<float4>(value, r, c);
  float4 v = rule.momentum == 0 ? float4{} : At<float4>(velocity, r, c);
  const float rate = rule.rate();
  rule.Apply(rate, g.x, w.x, v.x);
  rule.Apply(rate, g.y, w.y, v.y);
  rule.Apply(rate, g.z, w.z, v.z);
  rule.Apply(rate, g.w, w.w, v.w);
  At<float4>(value, r, c) = w;
  if (rule.momentum != 0) At<float4>(velocity, r, c) = v;
  if (value.has_rounded()) StoreRounded(value, r, c, w);
}

template <typename Op>
struct InFours {
  Op op;
  int cols;

  __device__ void Element(int r, int group) const {
    if (4 * group + 4 <= cols) return FourElements(op, r, 4 * group);
    for (int c = 4 * group; c < cols; ++c) op.Element(r, c);
  }
};

/// `shape` and `others` are all the matrices that the op touches.
template <typename Op, typename... Views>
void ForEachFour(CudaStream& stream, const Op& op, ConstMatrixView shape, const Views&... others) {
  if (HasAlignedFours(shape) && (HasAlignedFours(others) && ...)) {
    ForEachElement(stream, shape.rows(), CeilDiv(shape.cols(), 4), InFours<Op>{op, shape.cols()});
  } else {
    ForEachElement(stream, shape, op);
  }
}

}  // namespace

void RoundToBf16::RunCuda(CudaStream& stream) const { ForEachFour(stream, *this, y, y.rounded()); }

void Update::RunCuda(CudaStream& stream) const {
  ForEachFour(stream, *this, gradient, target.value, target.value.rounded(), target.velocity);
}

}  // namespace doppio

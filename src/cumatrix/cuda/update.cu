// The update moves more bytes than the rest of a step together, so it gets 16-byte accesses.
#include "cumatrix/cuda/loops.cuh"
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

struct UpdateOfFour {
  Update op;

  __device__ void Element(int r, int group) const {
    const auto& [rule, value, velocity] = op.target;
    const int c = 4 * group;
    if (c + 4 > value.cols()) {
      for (int rest = c; rest < value.cols(); ++rest) op.Element(r, rest);
      return;
    }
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
    if (value.has_rounded()) {
      At<FourBf16>(value.rounded(), r, c) = {ToBf16(w.x), ToBf16(w.y), ToBf16(w.z), ToBf16(w.w)};
    }
  }
};

}  // namespace

void Update::RunCuda(CudaStream& stream) const {
  if (HasAlignedFours(gradient) && HasAlignedFours(target.value) &&
      HasAlignedFours(target.value.rounded()) && HasAlignedFours(target.velocity)) {
    ForEachElement(stream, gradient.rows(), CeilDiv(gradient.cols(), 4), UpdateOfFour{*this});
  } else {
    ForEachElement(stream, gradient, *this);
  }
}

}  // namespace doppio

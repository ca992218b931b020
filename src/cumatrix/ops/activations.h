// Public header. Activation functions and their derivatives.
#pragma once

#include "cumatrix/ops/op.h"
#include "cumatrix/scalar-math.h"

namespace doppio {

struct SigmoidFunction {
  static constexpr std::string_view kName = "Sigmoid";
  static constexpr std::string_view kBiasedName = "AddVecToRows+Sigmoid";
  static constexpr std::string_view kDiffName = "DiffSigmoid";
  static constexpr std::string_view kFusedName = "AddMatMat+AddVecToRows+Sigmoid";
  static constexpr std::string_view kFusedDiffName = "AddMatMat+DiffSigmoid";
  static constexpr int kFlops = 3;  // of either function

  DOPPIO_HOST_DEVICE static float Value(float x) { return Logistic(x); }
  DOPPIO_HOST_DEVICE static float Slope(float y) { return y * (1 - y); }
};

struct TanhFunction {
  static constexpr std::string_view kName = "Tanh";
  static constexpr std::string_view kBiasedName = "AddVecToRows+Tanh";
  static constexpr std::string_view kDiffName = "DiffTanh";
  static constexpr std::string_view kFusedName = "AddMatMat+AddVecToRows+Tanh";
  static constexpr std::string_view kFusedDiffName = "AddMatMat+DiffTanh";
  static constexpr int kFlops = 3;

  DOPPIO_HOST_DEVICE static float Value(float x) { return HyperbolicTangent(x); }
  DOPPIO_HOST_DEVICE static float Slope(float y) { return 1 - y * y; }
};

struct ReluFunction {
  static constexpr std::string_view kName = "Relu";
  static constexpr std::string_view kBiasedName = "AddVecToRows+Relu";
  static constexpr std::string_view kDiffName = "DiffRelu";
  static constexpr std::string_view kFusedName = "AddMatMat+AddVecToRows+Relu";
  static constexpr std::string_view kFusedDiffName = "AddMatMat+DiffRelu";
  static constexpr int kFlops = 1;

  DOPPIO_HOST_DEVICE static float Value(float x) { return x < 0 ? 0 : x; }  // NaN stays NaN
  DOPPIO_HOST_DEVICE static float Slope(float y) { return y > 0 ? 1 : 0; }
};

/// y = f(x + bias), where the bias is optional. x may be y.
template <typename Function>
struct Activate {
  static constexpr std::string_view kNameAfterProduct = Function::kFusedName;

  ConstMatrixView x;
  ConstVectorView bias;
  MixedView y;

  std::string_view name() const { return bias.empty() ? Function::kName : Function::kBiasedName; }
  void Check() const {
    RequireSameShape("x", x, "y", y);
    if (!bias.empty()) RequireOnePerColumn("bias", bias.size(), "y", y);
  }
  OpCost Cost() const {
    return {.flops = (Function::kFlops + 1) * y.size(), .bytes = x.bytes() + y.stored_bytes()};
  }
  ConstMatrixView input() const { return x; }
  DOPPIO_HOST_DEVICE void Take(int r, int c, float value) const {
    y.Store(r, c, Function::Value(bias.empty() ? value : value + bias[c]));
  }
  DOPPIO_HOST_DEVICE void Element(int r, int c) const { Take(r, c, x(r, c)); }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// x_diff = y_diff * f'(x), worked out from the output y.
template <typename Function>
struct DiffActivate {
  static constexpr std::string_view kNameAfterProduct = Function::kFusedDiffName;

  ConstMatrixView y;
  ConstMatrixView y_diff;
  MixedView x_diff;
  bool needs_floats = true;  // if not, and x_diff has a rounded copy, they may stay unwritten

  std::string_view name() const { return Function::kDiffName; }
  DOPPIO_HOST_DEVICE bool spares_floats() const { return !needs_floats && x_diff.has_rounded(); }
  void Check() const {
    RequireSameShape("y", y, "y_diff", y_diff);
    RequireSameShape("y", y, "x_diff", x_diff);
  }
  OpCost Cost() const {
    return {.flops = Function::kFlops * y.size(),
            .bytes = 2 * y.bytes() +
                     (spares_floats() ? x_diff.rounded().bytes() : x_diff.stored_bytes())};
  }
  ConstMatrixView input() const { return y_diff; }
  DOPPIO_HOST_DEVICE void Take(int r, int c, float diff) const {
    x_diff.Store(r, c, diff * Function::Slope(y(r, c)));
  }
  DOPPIO_HOST_DEVICE void Element(int r, int c) const { Take(r, c, y_diff(r, c)); }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

using Sigmoid = Activate<SigmoidFunction>;
using DiffSigmoid = DiffActivate<SigmoidFunction>;
using Tanh = Activate<TanhFunction>;
using DiffTanh = DiffActivate<TanhFunction>;
using Relu = Activate<ReluFunction>;
using DiffRelu = DiffActivate<ReluFunction>;

/// out = in * (x >= 0 ? alpha : beta), with slopes for each column. With in = x this is the
/// function, and with in = the output's derivative it is the input's.
struct ParametricRelu {
  ConstMatrixView x;
  ConstVectorView alpha;
  ConstVectorView beta;
  ConstMatrixView in;
  MixedView out;

  std::string_view name() const {
    return in.data() == x.data() ? "ParametricRelu" : "DiffParametricRelu";
  }
  void Check() const {
    RequireSameShape("x", x, "in", in);
    RequireSameShape("x", x, "out", out);
    RequireOnePerColumn("alpha", alpha.size(), "x", x);
    RequireOnePerColumn("beta", beta.size(), "x", x);
  }
  OpCost Cost() const {
    return {.flops = x.size(),
            .bytes = (in.data() == x.data() ? 1 : 2) * x.bytes() + out.stored_bytes()};
  }
  DOPPIO_HOST_DEVICE void Element(int r, int c) const {
    const float above = alpha[c];
    const float below = beta[c];
    out.Store(r, c, in(r, c) * (x(r, c) >= 0 ? above : below));
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio

#pragma once

#include <algorithm>

#include "cumatrix/ops/sums.h"
#include "nnet/components/activation.h"

namespace doppio {

/// out = alpha * in where in >= 0, and beta * in elsewhere. By default a plain, fixed ReLU,
/// which runs as the other activations do.
class ParametricReluComponent final : public FixedActivation<ReluFunction> {
 public:
  static constexpr std::string_view kType = "<ParametricRelu>";

  explicit ParametricReluComponent(Dims dims)
      : FixedActivation(kType, dims),
        alpha_(Parameter::OfVector("alpha", dims.input, {.rate_coef = 0})),
        beta_(Parameter::OfVector("beta", dims.input, {.rate_coef = 0})) {
    Declare({{"<AlphaLearnRateCoef>", &alpha_.learning().rate_coef},
             {"<BetaLearnRateCoef>", &beta_.learning().rate_coef}});
    Declare(alpha_);
    Declare(beta_);
  }

  void Initialize(PrototypeLine& line, InitialValues& /*values*/) override {
    float alpha = 1;
    float beta = 0;
    line.ReadOptions(options(), {{"<Alpha>", &alpha}, {"<Beta>", &beta}});
    InitialValues::Constant(alpha_, alpha);
    InitialValues::Constant(beta_, beta);
  }

  bool has_plain_slopes() const { return IsAll(alpha_.ToHost(), 1) && IsAll(beta_.ToHost(), 0); }

  void MoveTo(Device& device, const Setting& setting) override {
    is_plain_ = !is_trainable() && has_plain_slopes();
    Component::MoveTo(device, setting);
  }
  bool is_fixed() const override { return is_plain_; }

  void Propagate(const Pass& pass) override {
    is_plain_ ? FixedActivation::Propagate(pass) : ScaleBySlopes(pass, pass.in, pass.out);
  }

  void Backpropagate(const Pass& pass) override {
    is_plain_ ? FixedActivation::Backpropagate(pass)
              : ScaleBySlopes(pass, pass.out_diff, pass.in_diff);
  }

  void Gradient(const Pass& pass, Optimizer& optimizer) override {
    const auto step = [&](Parameter& slope, DiagMatMat::Part part) {
      optimizer.Step(slope, pass.in.rows(), [&](MatrixView gradient) {
        pass.device.Run(DiagMatMat{
            .a = pass.in, .part = part, .b = pass.out_diff, .diagonal = gradient.Row(0)});
      });
    };
    step(alpha_, DiagMatMat::Part::kPositive);
    step(beta_, DiagMatMat::Part::kNegative);
  }

 private:
  static bool IsAll(const Matrix& slopes, float slope) {
    return std::ranges::all_of(slopes.values(), [&](float value) { return value == slope; });
  }

  void ScaleBySlopes(const Pass& pass, ConstMatrixView from, const MixedView& to) const {
    pass.device.Run(ParametricRelu{
        .x = pass.in, .alpha = alpha_.vector(), .beta = beta_.vector(), .in = from, .out = to});
  }

  Parameter alpha_;
  Parameter beta_;
  bool is_plain_ = false;
};

}  // namespace doppio

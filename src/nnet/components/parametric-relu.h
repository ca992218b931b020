#pragma once

#include "cumatrix/ops/activations.h"
#include "cumatrix/ops/sums.h"
#include "nnet/component.h"

namespace doppio {

/// out = alpha * in where in >= 0, and beta * in elsewhere. By default a plain, fixed ReLU.
class ParametricReluComponent final : public Component {
 public:
  static constexpr std::string_view kType = "<ParametricRelu>";

  explicit ParametricReluComponent(Dims dims)
      : Component(kType, dims),
        alpha_(Parameter::OfVector("alpha", dims.input, {.rate_coef = 0})),
        beta_(Parameter::OfVector("beta", dims.input, {.rate_coef = 0})) {
    RequireEqualDims();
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

  void Propagate(const Pass& pass) override { ScaleBySlopes(pass, pass.in, pass.out); }

  void Backpropagate(const Pass& pass) override {
    ScaleBySlopes(pass, pass.out_diff, pass.in_diff);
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
  void ScaleBySlopes(const Pass& pass, ConstMatrixView from, const MixedView& to) const {
    pass.device.Run(ParametricRelu{
        .x = pass.in, .alpha = alpha_.vector(), .beta = beta_.vector(), .in = from, .out = to});
  }

  Parameter alpha_;
  Parameter beta_;
};

}  // namespace doppio

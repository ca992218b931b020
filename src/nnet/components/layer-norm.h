#pragma once

#include "cumatrix/ops/layer-norm.h"
#include "nnet/component.h"

namespace doppio {

/// Gives each row zero mean and unit variance, and then each column a gain and a bias. Kaldi lacks
/// it.
class LayerNormComponent final : public Component {
 public:
  static constexpr std::string_view kType = "<LayerNorm>";

  explicit LayerNormComponent(Dims dims)
      : Component(kType, dims),
        gain_(Parameter::OfVector("gain", dims.input)),
        bias_(Parameter::OfVector("bias", dims.input)) {
    RequireEqualDims();
    DeclareVersion();
    Declare({{"<Epsilon>", &epsilon_},
             {"<LearnRateCoef>", &gain_.learning().rate_coef},
             {"<BiasLearnRateCoef>", &bias_.learning().rate_coef}});
    Declare(gain_);
    Declare(bias_);
  }

  void Initialize(PrototypeLine& line, InitialValues& values) override {
    Component::Initialize(line, values);
    CheckOptions();
    InitialValues::Constant(gain_, 1);
    InitialValues::Constant(bias_, 0);
  }

  void Read(ModelReader& reader) override {
    reader.ReadOptions(options());
    CheckOptions();
    for (Parameter* parameter : parameters()) reader.ReadParameter(*parameter);
  }

  float epsilon() const { return epsilon_; }

  void Reserve(Device& device, const Capacity& capacity) override {
    moments_ = CuArray<RowMoments>(device, capacity.rows);
  }

  /// The two passes, for an op that takes them over.
  LayerNorm ForwardOp(const Pass& pass) {
    return {pass.in, gain_.vector(), bias_.vector(), epsilon_, MomentsOf(pass), pass.out};
  }
  DiffLayerNorm BackwardOp(const Pass& pass) {
    return {pass.in, gain_.vector(), MomentsOf(pass), pass.out_diff, pass.in_diff};
  }

  void Propagate(const Pass& pass) override { pass.device.Run(ForwardOp(pass)); }
  void Backpropagate(const Pass& pass) override { pass.device.Run(BackwardOp(pass)); }

  void Gradient(const Pass& pass, Optimizer& optimizer) override {
    optimizer.Step(gain_, pass.in.rows(), [&](MatrixView gradient) {
      pass.device.Run(LayerNormGradient{pass.in, MomentsOf(pass), pass.out_diff, gradient.Row(0)});
    });
    optimizer.StepAlongRowSum(bias_, pass.out_diff);
  }
  /// The same, from matrices whose rows add up to the two gradients.
  void StepAlongTerms(Optimizer& optimizer, MatrixView of_gain, MatrixView of_bias) {
    optimizer.StepAlongRowSums(gain_, of_gain, bias_, of_bias);
  }

 private:
  void CheckOptions() const {
    CheckVersion();
    Require(epsilon_ > 0, "<Epsilon> must be positive but is {}", epsilon_);
  }
  std::span<RowMoments> MomentsOf(const Pass& pass) {
    return moments_.view().first(pass.in.rows());
  }

  float epsilon_ = 1e-5F;
  Parameter gain_;
  Parameter bias_;
  CuArray<RowMoments> moments_;
};

}  // namespace doppio

#pragma once

#include "cumatrix/ops/activations.h"
#include "nnet/component.h"

namespace doppio {

/// A fixed curve, applied to each element.
class ActivationComponent : public Component {
 public:
  /// out = curve(in + bias), where the bias is optional.
  virtual void Apply(Device& device, ConstMatrixView in, ConstVectorView bias,
                     const MixedView& out) const = 0;

  void Propagate(const Pass& pass) final { Apply(pass.device, pass.in, {}, pass.out); }

 protected:
  using Component::Component;
};

template <typename Curve>
class CurveComponent : public ActivationComponent {
 public:
  CurveComponent(std::string_view type, Dims dims) : ActivationComponent(type, dims) {
    RequireEqualDims();
  }

  void Apply(Device& device, ConstMatrixView in, ConstVectorView bias,
             const MixedView& out) const final {
    device.Run(Activate<Curve>{.x = in, .bias = bias, .y = out});
  }

  void Backpropagate(const Pass& pass) final {
    pass.device.Run(
        DiffActivate<Curve>{.y = pass.out, .y_diff = pass.out_diff, .x_diff = pass.in_diff});
  }
};

struct SigmoidComponent final : CurveComponent<SigmoidCurve> {
  static constexpr std::string_view kType = "<Sigmoid>";
  explicit SigmoidComponent(Dims dims) : CurveComponent(kType, dims) {}
};

struct TanhComponent final : CurveComponent<TanhCurve> {
  static constexpr std::string_view kType = "<Tanh>";
  explicit TanhComponent(Dims dims) : CurveComponent(kType, dims) {}
};

}  // namespace doppio

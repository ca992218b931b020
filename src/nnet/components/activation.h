#pragma once

#include "cumatrix/multiply-then.h"
#include "cumatrix/ops/activations.h"
#include "nnet/component.h"

namespace doppio {

/// A fixed function, applied to each element.
class ActivationComponent : public Component {
 public:
  /// Whether the next two may be called, once it is on a device.
  virtual bool is_fixed() const { return true; }
  /// out = f(product + bias), where the product's c is `out`.
  virtual void PropagateAfter(Device& device, const AddMatMat& product, ConstVectorView bias,
                              const MixedView& out) const = 0;
  /// Backpropagate(), where the product's c is pass.out_diff. Without `needs_floats`, only the
  /// rounded copy of in_diff may be read, if it has one.
  virtual void BackpropagateAfter(const AddMatMat& product, const Pass& pass,
                                  bool needs_floats) const = 0;

 protected:
  using Component::Component;
};

template <typename Function>
class FixedActivation : public ActivationComponent {
 public:
  FixedActivation(std::string_view type, Dims dims) : ActivationComponent(type, dims) {
    RequireEqualDims();
  }

  void Propagate(const Pass& pass) override {
    pass.device.Run(Activate<Function>{.x = pass.in, .y = pass.out});
  }
  void PropagateAfter(Device& device, const AddMatMat& product, ConstVectorView bias,
                      const MixedView& out) const final {
    MultiplyThen(device, product, Activate<Function>{.x = out, .bias = bias, .y = out});
  }

  void Backpropagate(const Pass& pass) override { pass.device.Run(DiffOp(pass)); }
  void BackpropagateAfter(const AddMatMat& product, const Pass& pass,
                          bool needs_floats) const final {
    MultiplyThen(pass.device, product, DiffOp(pass, needs_floats));
  }

 private:
  static DiffActivate<Function> DiffOp(const Pass& pass, bool needs_floats = true) {
    return {.y = pass.out,
            .y_diff = pass.out_diff,
            .x_diff = pass.in_diff,
            .needs_floats = needs_floats};
  }
};

struct SigmoidComponent final : FixedActivation<SigmoidFunction> {
  static constexpr std::string_view kType = "<Sigmoid>";
  explicit SigmoidComponent(Dims dims) : FixedActivation(kType, dims) {}
};

struct TanhComponent final : FixedActivation<TanhFunction> {
  static constexpr std::string_view kType = "<Tanh>";
  explicit TanhComponent(Dims dims) : FixedActivation(kType, dims) {}
};

}  // namespace doppio

// Ops that change parameters.
#pragma once

#include <cmath>

#include "cumatrix/ops/op.h"
#include "cumatrix/scalar-math.h"
#include "cumatrix/weights-view.h"

namespace doppio {

/// What Adam's two running means are multiplied by, to make up for having started at zero.
struct AdamGains {
  float mean;
  float square;
};

/// How one element follows its gradient: by Kaldi's SGD, or with `adam_gains` by AdamW (Loshchilov
/// and Hutter, 2019). Gradients are sums over a batch, so SGD's penalties are too.
struct UpdateRule {
  const float* learn_rate;  // on the device, so that it can change between replays
  float rate_coef = 1;
  float momentum = 0;  // Adam's beta1
  float l1 = 0;        // the penalty times the batch's rows; SGD alone has it
  float l2 = 0;        // likewise, or Adam's weight decay
  float clip = 0;      // of SGD's velocity, or Adam's gradient
  float beta2 = 0;
  float epsilon = 0;
  const AdamGains* adam_gains = nullptr;  // on the device

  DOPPIO_HOST_DEVICE bool is_adam() const { return adam_gains != nullptr; }
  DOPPIO_HOST_DEVICE float rate() const { return *learn_rate * rate_coef; }

  /// Without momentum, pass any zero as the velocity.
  DOPPIO_HOST_DEVICE void ApplySgd(float step, float gradient, float& value,
                                   float& velocity) const {
    velocity = Clip(momentum * velocity + gradient, clip);
    value -= step * l2 * value;
    if (l1 != 0) {
      // A weight that the step and the penalty would carry across zero stops there.
      const float pull = value > 0 ? step * l1 : -step * l1;
      const bool crosses = (value - step * velocity - pull > 0) != (value > 0);
      velocity = value != 0 && crosses ? 0 : velocity;
      value = value == 0 || crosses ? 0 : value - pull;
    }
    value -= step * velocity;
  }

  DOPPIO_HOST_DEVICE void ApplyAdam(float step, AdamGains gains, float gradient, float& value,
                                    float& mean, float& square) const {
    gradient = Clip(gradient, clip);
    mean = momentum * mean + (1 - momentum) * gradient;
    square = beta2 * square + (1 - beta2) * gradient * gradient;
    value -= step * l2 * value;
    value -= Quotient(step * gains.mean * mean, SquareRoot(gains.square * square) + epsilon);
  }
};

/// A parameter with its rule and its state.
struct UpdateTarget {
  UpdateRule rule;
  WeightsView value;
  MatrixView velocity;  // or Adam's mean gradient; empty without momentum
  MatrixView squares;   // Adam's mean squared gradient; empty for SGD

  void Check() const {
    if (rule.momentum != 0) RequireSameShape("value", value, "velocity", velocity);
    if (!rule.is_adam()) return;
    RequireSameShape("value", value, "squares", squares);
    Require(rule.momentum != 0 && rule.l1 == 0, "Adam needs momentum, and has no L1 penalty");
  }
  OpCost Cost() const {
    const int of_sgd = rule.momentum == 0 ? 2 : 4;
    return {.flops = (rule.is_adam() ? 14 : of_sgd) * value.size(),
            .bytes = 2 * (value.bytes() + velocity.bytes() + squares.bytes())};
  }
  DOPPIO_HOST_DEVICE void Step(int r, int c, float gradient) const {
    float new_value = value(r, c);
    if (rule.is_adam()) {
      const AdamGains gains{rule.adam_gains->mean, rule.adam_gains->square};
      rule.ApplyAdam(rule.rate(), gains, gradient, new_value, velocity(r, c), squares(r, c));
    } else {
      float new_velocity = rule.momentum == 0 ? 0 : velocity(r, c);
      rule.ApplySgd(rule.rate(), gradient, new_value, new_velocity);
      if (rule.momentum != 0) velocity(r, c) = new_velocity;
    }
    value.Store(r, c, new_value);
  }
};

/// One step along a stored gradient.
struct Update {
  static constexpr std::string_view kNameAfterProduct = "AddMatMat+Update";

  ConstMatrixView gradient;
  UpdateTarget target;
  const float* scale = nullptr;  // of the gradient; optional, and on the device

  std::string_view name() const { return "Update"; }
  void Check() const {
    RequireSameShape("gradient", gradient, "value", target.value);
    target.Check();
  }
  OpCost Cost() const { return target.Cost() + OpCost{.bytes = gradient.bytes()}; }
  /// Of split weights, and without the rare L1 penalty. It takes a fraction of the instructions.
  bool is_plain() const { return target.value.is_split() && target.rule.l1 == 0; }
  ConstMatrixView input() const { return gradient; }
  DOPPIO_HOST_DEVICE void Take(int r, int c, float value) const {
    target.Step(r, c, scale == nullptr ? value : value * *scale);
  }
  DOPPIO_HOST_DEVICE void Element(int r, int c) const { Take(r, c, gradient(r, c)); }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// One step for a parameter of one row, whose gradient is the sum of x's rows. Like a product,
/// it reads the rounded copy if there is one.
struct RowSumUpdate {
  MixedView x;
  UpdateTarget target;

  std::string_view name() const { return "AddRowSumMat+Update"; }
  void Check() const {
    RequireSameShape("a row of x", x.RowRange(0, 1), "value", target.value);
    target.Check();
  }
  OpCost Cost() const {
    return target.Cost() + OpCost{x.size(), x.has_rounded() ? x.rounded().bytes() : x.bytes()};
  }
  DOPPIO_HOST_DEVICE float Term(int r, int c) const {
    return x.has_rounded() ? ToFloat(x.rounded()(r, c)) : x(r, c);
  }
  DOPPIO_HOST_DEVICE void Finish(int c, float sum) const { target.Step(0, c, sum); }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// RowSumUpdate for two parameters of one size, such as a LayerNorm's gain and bias. Each is so
/// little work that a second launch would cost as much again.
struct TwoRowSumUpdates {
  ConstMatrixView first_x;
  ConstMatrixView second_x;
  UpdateTarget first;
  UpdateTarget second;

  std::string_view name() const { return "AddRowSumMat+Update"; }
  void Check() const {
    RequireSameShape("first_x", first_x, "second_x", second_x);
    for (const UpdateTarget& target : {first, second}) {
      RequireSameShape("a row of x", first_x.RowRange(0, 1), "value", target.value);
      target.Check();
    }
  }
  OpCost Cost() const {
    return first.Cost() + second.Cost() + OpCost{2 * first_x.size(), 2 * first_x.bytes()};
  }
  /// The two matrices side by side.
  ConstMatrixView shape() const { return {nullptr, first_x.rows(), 2 * first_x.cols(), 0}; }
  DOPPIO_HOST_DEVICE float Term(int r, int c) const {
    const int beyond = c - first_x.cols();
    return *(beyond < 0 ? &first_x(r, c) : &second_x(r, beyond));
  }
  DOPPIO_HOST_DEVICE void Finish(int c, float sum) const {
    const int beyond = c - first_x.cols();
    beyond < 0 ? first.Step(0, c, sum) : second.Step(0, beyond, sum);
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// Shrinks each row of y that is longer than max_norm to that length.
struct LimitRowNorms {
  float max_norm;
  WeightsView y;

  std::string_view name() const { return "LimitRowNorms"; }
  void Check() const { Require(max_norm > 0, "max_norm must be positive but is {}", max_norm); }
  OpCost Cost() const { return {.flops = 2 * y.size(), .bytes = y.bytes()}; }
  template <typename Team>
  DOPPIO_HOST_DEVICE void Row(Team team, int r) const {
    const float norm = sqrtf(team.Sum(y.cols(), [&](int c) { return y(r, c) * y(r, c); }));
    if (norm <= max_norm) return;
    const float scale = max_norm / norm;
    team.ForEach(y.cols(), [&](int c) { y.Store(r, c, y(r, c) * scale); });
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio

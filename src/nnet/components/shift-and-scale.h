// The two components that normalise features. Both can learn, without momentum.
#pragma once

#include "cumatrix/ops/arithmetic.h"
#include "cumatrix/ops/sums.h"
#include "nnet/component.h"

namespace doppio {

/// A component with one number for each column.
class ColumnComponent : public Component {
 public:
  void Initialize(PrototypeLine& line, InitialValues& /*values*/) final {
    float initial = 0;
    line.ReadOptions(options(), {{"<InitParam>", &initial}});
    InitialValues::Constant(values_, initial);
  }

  Parameter& values() { return values_; }

 protected:
  ColumnComponent(std::string_view type, Dims dims, std::string name)
      : Component(type, dims),
        values_(Parameter::OfVector(std::move(name), dims.input, {.has_momentum = false})) {
    RequireEqualDims();
    Declare({{"<LearnRateCoef>", &values_.learning().rate_coef}});
    Declare(values_);
  }

 private:
  Parameter values_;
};

/// out = in + shift.
class AddShift final : public ColumnComponent {
 public:
  static constexpr std::string_view kType = "<AddShift>";

  explicit AddShift(Dims dims) : ColumnComponent(kType, dims, "shift_data") {}

  void Propagate(const Pass& pass) override {
    pass.device.Run(CopyD2D{.from = pass.in, .to = pass.out});
    pass.device.Run(AddVecToRows{.row = values().vector(), .y = pass.out});
  }

  void Backpropagate(const Pass& pass) override {
    CopyAndRound(pass.device, pass.out_diff, pass.in_diff);
  }

  void Gradient(const Pass& pass, Optimizer& optimizer) override {
    optimizer.StepAlongRowSum(values(), pass.out_diff);
  }
};

/// out = in * scale.
class Rescale final : public ColumnComponent {
 public:
  static constexpr std::string_view kType = "<Rescale>";

  explicit Rescale(Dims dims) : ColumnComponent(kType, dims, "scale_data") {}

  void Propagate(const Pass& pass) override { Scale(pass.device, pass.in, pass.out); }
  void Backpropagate(const Pass& pass) override { Scale(pass.device, pass.out_diff, pass.in_diff); }

  void Gradient(const Pass& pass, Optimizer& optimizer) override {
    optimizer.Step(values(), pass.in.rows(), [&](MatrixView gradient) {
      pass.device.Run(DiagMatMat{.a = pass.in, .b = pass.out_diff, .diagonal = gradient.Row(0)});
    });
  }

 private:
  void Scale(Device& device, ConstMatrixView from, const MixedView& to) {
    device.Run(CopyD2D{.from = from, .to = to});
    device.Run(MulColsVec{.scale = values().vector(), .y = to});
  }
};

/// An AddShift or a Rescale with these values.
template <typename Column>
std::unique_ptr<Component> MakeColumnComponent(ConstVectorView values, float learn_rate_coef) {
  const int dim = static_cast<int>(values.size());
  auto component = std::make_unique<Column>(Dims{dim, dim});
  component->values().Assign(Matrix(AsRow(values)));
  component->values().learning().rate_coef = learn_rate_coef;
  return component;
}

}  // namespace doppio

#pragma once

#include "cumatrix/ops/add-mat-mat.h"
#include "io/codec.h"
#include "nnet/component.h"

namespace doppio {

/// out = in * weights^T.
class LinearTransform final : public Component {
 public:
  static constexpr std::string_view kType = "<LinearTransform>";

  explicit LinearTransform(Dims dims)
      : Component(kType, dims),
        weights_(Parameter::OfMatrix("linearity", dims.output, dims.input,
                                     {.is_penalised = true, .penalties_ignore_coef = true})) {
    Declare({{"<LearnRateCoef>", &weights_.learning().rate_coef}});
    Declare(weights_);
  }

  Parameter& weights() { return weights_; }

  void Initialize(PrototypeLine& line, InitialValues& values) override {
    float stddev = 0.1F;
    std::string file;
    line.ReadOptions(options(), {{"<ParamStddev>", &stddev}, {"<ReadMatrix>", &file}});
    if (file.empty()) return values.Normal(weights_, stddev);
    weights_.Assign(ReadObject<Matrix>(file));
  }

  bool multiplies() const override { return true; }
  bool reads_rounded() const override { return true; }

  void Propagate(const Pass& pass) override {
    pass.device.Run(AddMatMat{.a = pass.in, .b = Transposed(weights_.value()), .c = pass.out});
  }

  void Backpropagate(const Pass& pass) override {
    pass.device.Run(AddMatMat{.a = pass.out_diff, .b = weights_.value(), .c = pass.in_diff});
  }

  void Gradient(const Pass& pass, Optimizer& optimizer) override {
    optimizer.StepAlongProduct(weights_, pass.out_diff, pass.in);
  }

 private:
  Parameter weights_;  // output_dim x input_dim
};

}  // namespace doppio

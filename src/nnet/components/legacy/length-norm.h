#pragma once

#include "cumatrix/ops/rows.h"
#include "nnet/component.h"

namespace doppio {

/// Gives each row the length 1. As in Kaldi, the derivative takes that length for a constant.
class LengthNorm final : public Component {
 public:
  static constexpr std::string_view kType = "<LengthNormComponent>";

  explicit LengthNorm(Dims dims) : Component(kType, dims) { RequireEqualDims(); }

  void Propagate(const Pass& pass) override {
    pass.device.Run(DivideByLength{.x = pass.in, .in = pass.in, .out = pass.out});
  }
  void Backpropagate(const Pass& pass) override {
    pass.device.Run(DivideByLength{.x = pass.in, .in = pass.out_diff, .out = pass.in_diff});
  }
};

}  // namespace doppio

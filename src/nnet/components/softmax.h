#pragma once

#include "cumatrix/ops/softmax.h"
#include "nnet/component.h"

namespace doppio {

class SoftmaxComponent final : public Component {
 public:
  static constexpr std::string_view kType = "<Softmax>";

  explicit SoftmaxComponent(Dims dims) : Component(kType, dims) { RequireEqualDims(); }

  void Propagate(const Pass& pass) override {
    pass.device.Run(Softmax{.x = pass.in, .y = pass.out});
  }

  /// Cross-entropy already gives the derivative at the softmax's input. Kaldi passes it on
  /// whatever the loss, and so do we.
  void Backpropagate(const Pass& pass) override {
    CopyAndRound(pass.device, pass.out_diff, pass.in_diff);
  }
};

}  // namespace doppio

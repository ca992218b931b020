#pragma once

#include "cumatrix/ops/dropout.h"
#include "nnet/component.h"

namespace doppio {

/// While training, zeroes a share of the values and scales the others up to keep the mean.
class DropoutComponent final : public Component {
 public:
  static constexpr std::string_view kType = "<Dropout>";

  explicit DropoutComponent(Dims dims) : Component(kType, dims) {
    RequireEqualDims();
    Declare({{"<DropoutRate>", &rate_}});
  }

  void SetRate(float rate) {
    Require(rate >= 0 && rate < 1, "the dropout rate must be in [0, 1) but is {}", rate);
    rate_ = rate;
  }

  void Initialize(PrototypeLine& line, InitialValues& values) override {
    Component::Initialize(line, values);
    SetRate(rate_);
  }

  void Read(ModelReader& reader) override {
    if (reader.Accept("<DropoutRetention>")) rate_ = 1 - reader.objects().ReadFloat();
    Component::Read(reader);
    SetRate(rate_);
  }

  std::string Describe() const override { return fmt::format("<DropoutRate> {:g}", rate_); }

  bool is_random() const override { return rate_ > 0; }

  void Propagate(const Pass& pass) override { Mask(pass, pass.in, pass.out); }
  void Backpropagate(const Pass& pass) override { Mask(pass, pass.out_diff, pass.in_diff); }

 private:
  void Mask(const Pass& pass, ConstMatrixView from, const MixedView& to) const {
    if (!pass.is_training || rate_ == 0) return CopyAndRound(pass.device, from, to);
    pass.device.Run(Dropout{.x = from,
                            .rate = rate_,
                            .key = pass.random_key,
                            .step = pass.step,
                            .y = to,
                            .share = pass.sequences.share});
  }

  float rate_ = 0.5F;
};

}  // namespace doppio

#pragma once

#include "cumatrix/ops/row-blocks.h"
#include "nnet/component.h"

namespace doppio {

/// While training, zeroes a share of the values and scales the others up to keep the mean. With
/// <SharedInTime>, all frames of a stream lose the same columns.
class DropoutComponent final : public Component {
 public:
  static constexpr std::string_view kType = "<Dropout>";

  explicit DropoutComponent(Dims dims) : Component(kType, dims) {
    RequireEqualDims();
    Declare({{"<DropoutRate>", &rate_}, {"<SharedInTime>", &is_shared_in_time_}});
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

  /// Kaldi knows only the rate.
  void Write(ObjectWriter& writer) const override {
    WriteOptions(writer, options().first(is_shared_in_time_ ? 2 : 1));
  }

  std::string Describe() const override {
    return fmt::format("<DropoutRate> {:g}{}", rate_, is_shared_in_time_ ? ", shared in time" : "");
  }

  bool is_random() const override { return rate_ > 0; }

  /// For an op that takes this component over.
  DropoutMask MaskOf(const Pass& pass) const {
    const Sequences& sequences = pass.sequences;
    const bool has_one_mask = is_shared_in_time_ && !sequences.pieces.empty();
    const BatchShare rows =
        has_one_mask ? sequences.share.Timeless(sequences.streams()) : sequences.share;
    return {pass.is_training ? rate_ : 0, pass.random_key, pass.step, rows};
  }

  void Propagate(const Pass& pass) override { Mask(pass, pass.in, pass.out); }
  void Backpropagate(const Pass& pass) override { Mask(pass, pass.out_diff, pass.in_diff); }

 private:
  void Mask(const Pass& pass, ConstMatrixView from, const MixedView& to) const {
    const DropoutMask mask = MaskOf(pass);
    mask.drops() ? pass.device.Run(mask.AsOp(from, to)) : CopyAndRound(pass.device, from, to);
  }

  float rate_ = 0.5F;
  bool is_shared_in_time_ = false;
};

}  // namespace doppio

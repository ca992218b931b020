#pragma once

#include <algorithm>
#include <numeric>

#include "base/text.h"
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

/// A softmax with its true derivative, for the inside of a network.
class HiddenSoftmax final : public Component {
 public:
  static constexpr std::string_view kType = "<HiddenSoftmax>";

  explicit HiddenSoftmax(Dims dims) : Component(kType, dims) { RequireEqualDims(); }

  void Propagate(const Pass& pass) override {
    pass.device.Run(Softmax{.x = pass.in, .y = pass.out});
  }
  void Backpropagate(const Pass& pass) override {
    pass.device.Run(DiffSoftmax{.y = pass.out, .y_diff = pass.out_diff, .x_diff = pass.in_diff});
  }
};

/// The logarithm of a softmax, with its true derivative.
class LogSoftmaxComponent final : public Component {
 public:
  static constexpr std::string_view kType = "<LogSoftmax>";

  explicit LogSoftmaxComponent(Dims dims) : Component(kType, dims) { RequireEqualDims(); }

  void Propagate(const Pass& pass) override {
    pass.device.Run(LogSoftmax{.x = pass.in, .y = pass.out});
  }
  void Backpropagate(const Pass& pass) override {
    pass.device.Run(DiffLogSoftmax{.y = pass.out, .y_diff = pass.out_diff, .x_diff = pass.in_diff});
  }
};

/// Softmaxes side by side, for several tasks or languages.
class BlockSoftmax final : public Component {
 public:
  static constexpr std::string_view kType = "<BlockSoftmax>";

  explicit BlockSoftmax(Dims dims) : Component(kType, dims) { RequireEqualDims(); }

  std::span<const int> widths() const { return widths_; }

  void Initialize(PrototypeLine& line, InitialValues& /*values*/) override {
    std::string list;
    line.ReadOptions({}, {{"<BlockDims>", &list}});
    widths_ = InContext("<BlockDims>", [&] { return ParsePositiveList(list); });
    CheckWidths();
  }
  void Read(ModelReader& reader) override {
    widths_ = reader.objects().ReadIntVector();
    CheckWidths();
  }
  void Write(ObjectWriter& writer) const override { writer.WriteIntVector(widths_); }
  std::string Describe() const override { return DescribeList("softmax-dims", widths_); }

  void Propagate(const Pass& pass) override {
    ForEachBlock(pass.in, pass.out,
                 [&](ConstMatrixView x, const MixedView& y) { pass.device.Run(Softmax{x, y}); });
  }
  void Backpropagate(const Pass& pass) override {
    ForEachBlock(pass.out_diff, pass.in_diff, [&](ConstMatrixView y_diff, const MixedView& x_diff) {
      pass.device.Run(DiffBlockSoftmax{y_diff, x_diff});
    });
  }

 private:
  void CheckWidths() const {
    const int64_t sum = std::accumulate(widths_.begin(), widths_.end(), int64_t{0});
    Require(sum == output_dim() && std::ranges::min(widths_) > 0,
            "<BlockDims> must be positive and add up to {}, but add up to {}", output_dim(), sum);
  }
  template <typename Body>
  void ForEachBlock(ConstMatrixView from, const MixedView& to, const Body& body) const {
    int first = 0;
    for (const int width : widths_) {
      body(from.ColRange(first, width), to.ColRange(first, width));
      first += width;
    }
  }

  std::vector<int> widths_;
};

/// Whether it is a softmax that leaves its derivative to the cross-entropy.
inline bool IsOutputSoftmax(const Component& component) {
  return component.type() == SoftmaxComponent::kType || component.type() == BlockSoftmax::kType;
}

}  // namespace doppio

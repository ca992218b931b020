#pragma once

#include <cstdlib>

#include "cumatrix/ops/splice.h"
#include "nnet/component.h"

namespace doppio {

/// Joins each row with its neighbours. With shuffled frames it belongs in the feature transform.
class SpliceComponent final : public Component {
 public:
  static constexpr std::string_view kType = "<Splice>";

  explicit SpliceComponent(Dims dims) : Component(kType, dims) {}

  void Initialize(PrototypeLine& line, InitialValues& /*values*/) override {
    SetOffsets(line.ReadIntVector(output_dim()));
    line.ReadOptions({});
  }
  void Read(ModelReader& reader) override { SetOffsets(reader.objects().ReadIntVector()); }
  void Write(ObjectWriter& writer) const override { writer.WriteIntVector(host_offsets_); }

  std::string Describe() const override { return DescribeList("frame_offsets", host_offsets_); }

  Context context() const override { return Context::kNeighbours; }

  void MoveTo(Device& device, const Setting& /*setting*/) override {
    offsets_ = CuArray<int>(device, host_offsets_);
  }
  std::span<const int> host_offsets() const { return host_offsets_; }
  /// On the device.
  std::span<const int> offsets() const { return offsets_; }

  void Propagate(const Pass& pass) override {
    pass.device.Run(
        Splice{.x = pass.in, .offsets = offsets_, .y = pass.out, .sequences = pass.sequences});
  }

  void Backpropagate(const Pass& pass) override {
    pass.device.Run(DiffSplice{.y_diff = pass.out_diff,
                               .offsets = offsets_,
                               .x_diff = pass.in_diff,
                               .sequences = pass.sequences});
  }

 private:
  void SetOffsets(std::vector<int> offsets) {
    Require(input_dim() * std::ssize(offsets) == output_dim(),
            "{} frames of {} values don't make the output's {}", offsets.size(), input_dim(),
            output_dim());
    constexpr int kFarthest = 1'000'000;  // keeps row + offset within an int
    for (const int offset : offsets) {
      Require(offset >= -kFarthest && offset <= kFarthest, "the offset {} is beyond {}", offset,
              kFarthest);
    }
    host_offsets_ = std::move(offsets);
  }

  std::vector<int> host_offsets_;
  CuArray<int> offsets_;
};

}  // namespace doppio

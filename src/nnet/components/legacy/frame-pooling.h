#pragma once

#include <vector>

#include "nnet/component.h"

namespace doppio {

/// The input is spliced frames, and each block of the output is a weighted sum of some neighbours.
/// As in Kaldi, it can't be trained.
class FramePooling final : public Component {
 public:
  static constexpr std::string_view kType = "<FramePoolingComponent>";

  explicit FramePooling(Dims dims);

  void Initialize(PrototypeLine& line, InitialValues& values) override;
  void Read(ModelReader& reader) override;
  void Write(ObjectWriter& writer) const override;

  int frame_dim() const { return frame_dim_; }
  /// The weight of each frame in each pool.
  Matrix PoolsByFrames() const;

  void Propagate(const Pass& pass) override;
  bool passes_derivative() const override { return false; }
  void Backpropagate(const Pass& /*pass*/) override { FailToBackpropagate(); }

 private:
  void CheckPoolCount(size_t count) const;
  void CheckPools() const;

  int frame_dim_ = 0;
  float learn_rate_coef_ = 0.01F;  // this and normalize_ are only read and written
  bool normalize_ = false;
  std::vector<int> first_frames_;  // one for each pool
  std::vector<Vector> weights_;
};

}  // namespace doppio

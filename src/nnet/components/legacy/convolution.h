#pragma once

#include "cumatrix/ops/convolution.h"
#include "nnet/component.h"

namespace doppio {

/// Filters that slide along the feature axis. Every patch of every frame becomes a row, so each
/// pass is one product. As in Kaldi, it learns without momentum or penalties.
class Convolution final : public Component {
 public:
  static constexpr std::string_view kType = "<ConvolutionalComponent>";

  explicit Convolution(Dims dims);

  void Initialize(PrototypeLine& line, InitialValues& values) override;
  void Read(ModelReader& reader) override;
  void Write(ObjectWriter& writer) const override;

  const PatchGeometry& geometry() const { return geometry_; }

  bool multiplies() const override { return true; }
  void Reserve(Device& device, const Capacity& capacity) override;

  void Propagate(const Pass& pass) override;
  void BeginBackward(const Pass& pass) override;
  void Backpropagate(const Pass& pass) override;
  void Gradient(const Pass& pass, Optimizer& optimizer) override;

 private:
  /// Once the options are known.
  void ShapeFilters();
  MixedView RowsFor(const Pass& pass, MixedMatrix& buffer) const;

  PatchGeometry geometry_;
  Parameter filters_;  // a row for each, as wide as a patch
  Parameter bias_;

  // Each has a row for each patch.
  MixedMatrix patches_;
  MixedMatrix responses_;  // and later their derivatives
  MixedMatrix patch_diffs_;
};

}  // namespace doppio

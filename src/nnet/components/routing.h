// The components that only move values about: between signals, columns and steps.
#pragma once

#include "cumatrix/ops/row-blocks.h"
#include "nnet/component.h"

namespace doppio {

/// A term of a sum of matrices.
struct ScaledRows {
  PlacedRows rows;
  float scale = 1;
};

/// y = the sum of the terms, two in each op. The first may be y.
void AddUp(Device& device, std::span<const ScaledRows> terms, const MixedView& y);

class RoutingComponent : public Component {
 public:
  void Initialize(PrototypeLine& line, InitialValues& values) override;
  void Read(ModelReader& reader) override;
  bool reads_rounded() const final { return true; }
  bool writes_rounded() const final { return true; }

 protected:
  RoutingComponent(std::string_view type, Dims dims) : Component(type, dims) { DeclareVersion(); }
  virtual void CheckOptions() const {}
};

/// out = the sum of its inputs, each with a scale. It makes a bypass connection.
class SumComponent final : public RoutingComponent {
 public:
  static constexpr std::string_view kType = "<Sum>";

  /// Without `scales`, all are 1.
  explicit SumComponent(Dims dims, Vector scales = {})
      : RoutingComponent(kType, dims), scales_(std::move(scales)) {
    RequireEqualDims();
  }

  ConstVectorView scales() const { return scales_; }

  void Initialize(PrototypeLine& line, InitialValues& values) override;
  void Read(ModelReader& reader) override;
  void Write(ObjectWriter& writer) const override;
  std::string Describe() const override;
  void Connect(std::span<const int> input_dims) override;

  void Propagate(const Pass& pass) override;
  void Backpropagate(const Pass& pass) override;

 private:
  Vector scales_;
};

/// out = its inputs side by side. Its input_dim is that of all together.
class AppendComponent final : public RoutingComponent {
 public:
  static constexpr std::string_view kType = "<Append>";

  explicit AppendComponent(Dims dims) : RoutingComponent(kType, dims) { RequireEqualDims(); }

  void Connect(std::span<const int> input_dims) override;
  void Propagate(const Pass& pass) override;
  void Backpropagate(const Pass& pass) override;
};

/// out = some neighbouring columns of in.
class DimRange final : public RoutingComponent {
 public:
  static constexpr std::string_view kType = "<DimRange>";

  explicit DimRange(Dims dims, int first = 0) : RoutingComponent(kType, dims), first_(first) {
    Declare({{"<DimOffset>", &first_}});
    CheckOptions();
  }

  int first() const { return first_; }
  std::string Describe() const override { return fmt::format("<DimOffset> {}", first_); }

  void Propagate(const Pass& pass) override;
  void Backpropagate(const Pass& pass) override;

 private:
  void CheckOptions() const override;

  int first_;
};

/// Keeps one step in `factor`. A plan leaves a model's own out, since the layers below then compute
/// fewer frames. It adds one wherever a signal has more frames than its reader wants.
class Subsample final : public RoutingComponent {
 public:
  static constexpr std::string_view kType = "<Subsample>";

  explicit Subsample(Dims dims, int factor = 1) : RoutingComponent(kType, dims), factor_(factor) {
    RequireEqualDims();
    Declare({{"<Factor>", &factor_}});
  }

  int subsampling() const override { return factor_; }
  std::string Describe() const override { return fmt::format("<Factor> {}", factor_); }

  void Propagate(const Pass& pass) override;
  void Backpropagate(const Pass& pass) override;

 private:
  void CheckOptions() const override;

  int factor_;
};

}  // namespace doppio

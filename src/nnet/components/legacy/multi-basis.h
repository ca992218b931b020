#pragma once

#include "nnet/components/container.h"

namespace doppio {

/// The input is [u, z], and the output is the sum over k of selector(z)[k] * basis_k(u). A basis
/// whose weights add up to kLeastWeight or less over a sequence is left out.
class MultiBasis final : public Container {
 public:
  static constexpr std::string_view kType = "<MultiBasisComponent>";
  static constexpr float kLeastWeight = 0.1F;

  explicit MultiBasis(Dims dims);

  void Initialize(PrototypeLine& line, InitialValues& values) override;
  void Read(ModelReader& reader) override;
  void Write(ObjectWriter& writer) const override;
  /// As in Kaldi, the selector keeps its own.
  void SetLearnRateCoefs(float of_weights, float of_biases) override {
    for (int k = 0; k < basis_count(); ++k) basis(k).SetLearnRateCoefs(of_weights, of_biases);
  }

  Context context() const override { return Context::kWholeSequence; }
  void Reserve(Device& device, const Capacity& capacity) override;
  void Propagate(const Pass& pass) override;
  void BeginBackward(const Pass& pass) override;
  void Backpropagate(const Pass& pass) override;

 private:
  void CheckDims() const;
  NestedModel& selector() { return models()[0]; }
  NestedModel& basis(int k) { return models()[k + 1]; }
  int basis_count() const { return static_cast<int>(nested().size()) - 1; }
  int basis_dim() const { return input_dim() - nested()[0].input_dim(); }

  float selector_coef_ = 1;
  CuMatrix sums_;     // streams x bases
  CuMatrix weights_;  // rows x bases
};

}  // namespace doppio

#pragma once

#include <deque>
#include <optional>

#include "cumatrix/ops/product-sum.h"
#include "cumatrix/ops/tap-products.h"
#include "nnet/component.h"

namespace doppio {

/// A time-delay layer: out(t) = the sum over k of in(t + offset k) * weights_k^T, plus a bias. The
/// weights of all offsets stand side by side in one matrix, as in Kaldi's TdnnComponent.
class Tdnn final : public Component {
 public:
  static constexpr std::string_view kType = "<Tdnn>";

  explicit Tdnn(Dims dims);
  /// One that has these values. An empty `bias` means none.
  static std::unique_ptr<Tdnn> Of(std::vector<int> offsets, Matrix weights, ConstVectorView bias,
                                  bool is_semi_orthogonal);

  void Initialize(PrototypeLine& line, InitialValues& values) override;
  void Read(ModelReader& reader) override;
  void Write(ObjectWriter& writer) const override;
  std::string Describe() const override;
  void SetLearnRateCoefs(float of_weights, float of_biases) override;

  std::span<const int> time_offsets() const override { return offsets_; }
  bool multiplies() const override { return true; }
  bool reads_rounded() const override { return true; }
  void Reserve(Device& device, const Capacity& capacity) override;

  /// The forward pass's products, for an op that takes them over. It may first run an op that
  /// brings the aligned copy of the weights up to date.
  ProductSum PrepareProducts(const Pass& pass);
  /// output_dim x input_dim. It holds from this step's PrepareProducts() on.
  Factor WeightsOf(int tap);
  /// Empty if it has none.
  ConstVectorView bias() const { return has_bias_ ? values_.back().vector() : ConstVectorView(); }
  /// Gradient(), where the rows of `bias_terms` add up to the same as those of pass.out_diff.
  void Gradient(const Pass& pass, Optimizer& optimizer, const MixedView& bias_terms);

  void Propagate(const Pass& pass) override;
  void Backpropagate(const Pass& pass) override;
  void Gradient(const Pass& pass, Optimizer& optimizer) override {
    Gradient(pass, optimizer, pass.out_diff);
  }

 private:
  /// Once the options are known.
  void MakeParameters(std::vector<int> offsets);
  /// The gradient as one op, if the device has such an op for it.
  std::optional<TapProducts> GradientOp(const Pass& pass, MatrixView gradient) const;
  Parameter& weights() { return values_.front(); }

  float learn_rate_coef_ = 1;
  float bias_learn_rate_coef_ = 1;
  bool has_bias_ = true;
  bool is_semi_orthogonal_ = false;
  bool fuses_ = false;
  std::vector<int> offsets_;
  std::deque<Parameter> values_;  // the weights, and any bias
  BasicCuMatrix<Bf16> aligned_;   // a copy of the weights with padded taps, if a GPU needs one
};

}  // namespace doppio

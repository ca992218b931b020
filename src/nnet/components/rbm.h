#pragma once

#include "nnet/model/network-io.h"

namespace doppio {

/// A restricted Boltzmann machine. In a network it computes its hidden units and stays as it is;
/// RbmStep trains it.
class Rbm final : public Component {
 public:
  static constexpr std::string_view kType = "<Rbm>";

  explicit Rbm(Dims dims);
  /// Throws unless the components are one Rbm.
  static Rbm& TheOneIn(ComponentList components);

  void Initialize(PrototypeLine& line, InitialValues& values) override;
  void Read(ModelReader& reader) override;
  void Write(ObjectWriter& writer) const override;

  /// An AffineTransform and, for Bernoulli units, a Sigmoid that compute the same.
  Components AsLayer() const;

  bool visible_is_gaussian() const { return visible_is_gaussian_; }
  bool hidden_is_gaussian() const { return hidden_is_gaussian_; }
  Parameter& weights() { return weights_; }
  Parameter& visible_bias() { return visible_bias_; }
  Parameter& hidden_bias() { return hidden_bias_; }

  /// The means of one side's units, given the other's.
  void Up(Device& device, bool fuses, const MixedView& visible, const MixedView& hidden);
  void Down(Device& device, bool fuses, const MixedView& hidden, const MixedView& visible);

  bool multiplies() const override { return true; }
  void Reserve(Device& /*device*/, const Capacity& capacity) override { fuses_ = capacity.fuses; }
  void Propagate(const Pass& pass) override { Up(pass.device, fuses_, pass.in, pass.out); }
  bool passes_derivative() const override { return false; }
  void Backpropagate(const Pass& /*pass*/) override { FailToBackpropagate(); }

 private:
  bool visible_is_gaussian_ = false;
  bool hidden_is_gaussian_ = false;
  bool fuses_ = false;
  Parameter weights_;  // hidden x visible
  Parameter visible_bias_;
  Parameter hidden_bias_;
};

}  // namespace doppio

// One-directional LSTM layers that feed each other, run as a wavefront where a GPU has the room.
//
// The kernels pass m from layer to layer, so a projection is folded into the input weights of the
// layer above too. The signals between the layers are still computed, but only gradients read them.
#pragma once

#include <optional>
#include <vector>

#include "cumatrix/ops/lstm-wavefront.h"
#include "nnet/components/lstm.h"

namespace doppio {

class LstmStack {
 public:
  /// Whether these could ever run as a wavefront on this card.
  static bool Suits(const GpuLimits& limits, std::span<Lstm* const> layers);

  /// The layers must outlive this.
  explicit LstmStack(std::vector<Lstm*> layers) : layers_(std::move(layers)) {}

  /// After the layers' own.
  void Reserve(Device& device, const Capacity& capacity);

  /// If not, the layers must run the batch of this pass themselves.
  bool Takes(const Pass& pass) const;
  /// These two stand for those of all layers, and get a pass for each.
  void Propagate(std::span<const Pass> passes);
  void BeginBackward(std::span<const Pass> passes);

 private:
  int size() const { return static_cast<int>(layers_.size()); }
  LstmDirection& direction(int i) { return layers_[i]->directions_.front(); }
  /// Whether a batch of these streams suits, if it is not too long.
  std::optional<LstmPlan> PlanFor(const Device& device, int streams) const;
  int MostRows() const;
  /// The forward pass's come first.
  size_t ExchangeBytes(const LstmPlan& plan, int rows, bool with_backward) const;
  LstmWavefrontOp Operands(std::span<const Pass> passes);

  std::vector<Lstm*> layers_;
  std::vector<MixedMatrix> folded_inputs_;  // for each layer that is above a projection
  CuArray<std::byte> exchange_;
};

}  // namespace doppio

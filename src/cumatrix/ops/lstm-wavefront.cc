#include "cumatrix/ops/lstm-wavefront.h"

namespace doppio {

void LstmWavefrontOp::Check() const {
  Require(layer_count >= 2 && layer_count <= kMostLayers, "it takes 2 to {} layers", kMostLayers);
  for (int i = 0; i < layer_count; ++i) {
    layers[i].memory.Check(sequences.streams());
    RequireSameShape("a layer's c", layers[i].memory.c, "the first one's", layers[0].memory.c);
  }
  for (int stage = 0; stage < stages(); ++stage) {
    const Factor& weights = WeightsOf(stage);
    Require(weights.rows() == 4 * cells() && weights.cols() == cells() && weights.is_bf16() &&
                weights.stride() % 8 == 0,
            "the weights must be {} x {}, rounded, and in padded rows", 4 * cells(), cells());
  }
}

OpCost LstmWavefrontOp::CostWith(int cell_bytes) const {
  const Factor& weights = layers[0].recurrent;
  // The first step has no recurrent product.
  const int64_t products = int64_t{stages()} * rows() - layer_count * sequences.streams();
  return {
      .flops = 2 * products * weights.size(),
      .bytes = stages() * weights.bytes() + int64_t{cell_bytes} * layer_count * cells() * rows()};
}

std::optional<LstmPlan> PlanWavefront(const GpuLimits& limits, int cells, int layers, int streams) {
  const auto* tiling =
      std::ranges::find_if(kLstmTilings, [&](const LstmTiling& t) { return t.width >= cells; });
  if (layers > LstmWavefrontOp::kMostLayers || tiling == kLstmTilings.end() ||
      !SuitsWavefront(*tiling))
    return std::nullopt;
  const LstmPlanOrReason tried =
      PlanLstm(limits, {.cells = cells, .directions = 2 * layers - 1, .streams = streams},
               static_cast<int>(tiling - kLstmTilings.begin()));
  const auto* plan = std::get_if<LstmPlan>(&tried);
  // A thread has only one stream.
  if (plan == nullptr || plan->launches > 1 || plan->group_tiles() > 1 ||
      plan->tile_streams > tiling->slots())
    return std::nullopt;
  return *plan;
}

size_t WavefrontExchangeBytes(const LstmPlan& plan, int cells, int layers, int rows,
                              bool is_backward) {
  const size_t stages = 2 * layers - 1;
  return stages * plan.ExchangeBytes(is_backward) +
         (stages - 1) * rows * cells * LstmWavefrontOp::kMessageBytes;
}

}  // namespace doppio

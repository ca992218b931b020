#include "cumatrix/ops/lstm-sequence.h"

#include <algorithm>

#include "cumatrix/gpu-limits.h"

namespace doppio {
namespace {

const LstmTiling* FindTiling(int cells) {
  return std::ranges::lower_bound(kLstmTilings, cells, {}, &LstmTiling::width);
}

}  // namespace

size_t LstmPlan::ExchangeBytes(bool is_backward) const {
  const LstmTiling& layout = kLstmTilings[tiling];
  if (groups == 0 || layout.is_alone()) return 0;
  // Backwards, each block sends a value to each cell.
  const size_t vectors = is_backward
                             ? tiles() * 2 * tile_pairs() * (layout.width / layout.block_cells)
                             : groups * group_streams;
  return 2 * vectors * layout.width * sizeof(Bf16);  // for two steps
}

std::variant<LstmPlan, std::string> PlanLstm(const GpuLimits& limits, int cells, int directions,
                                             int streams) {
  const LstmTiling* tiling = FindTiling(cells);
  if (tiling == kLstmTilings.end()) {
    return fmt::format("the persistent kernels take at most {}", kLstmTilings.back().width);
  }
  if (limits.architecture < 80) return "the persistent kernels need code for Ampere or later";
  int tile_streams = tiling->most_tile_streams();
  while (tile_streams > 0 && tiling->SharedBytes(tile_streams) > limits.shared_bytes)
    --tile_streams;
  if (tile_streams == 0) return "the card has too little shared memory";

  LstmPlan plan{.tiling = static_cast<int>(tiling - kLstmTilings.begin()),
                .group_blocks = CeilDiv(cells, tiling->block_cells)};
  // A block fills a multiprocessor. The more groups there are, the less each has to exchange.
  const int room = limits.multiprocessors / (directions * plan.group_blocks);
  if (room == 0) {
    return fmt::format("its weights need {} multiprocessors, and we have {}",
                       directions * plan.group_blocks, limits.multiprocessors);
  }
  plan.group_streams = CeilDiv(streams, room);
  if (tiling->is_alone()) {
    // A block that holds the whole layer waits for no other, so they need not all run at once.
    plan.group_streams = std::min(plan.group_streams, tile_streams);
  }
  plan.groups = CeilDiv(streams, plan.group_streams);
  plan.tile_streams = CeilDiv(plan.group_streams, CeilDiv(plan.group_streams, tile_streams));
  return plan;
}

void LstmSequenceOp::Check() const {
  for (int d = 0; d < direction_count; ++d) {
    const auto& [memory, recurrent] = directions[d];
    memory.Check(sequences.streams());
    RequireSameShape("a direction's c", memory.c, "the first one's", directions[0].memory.c);
    const MixedView& fed_back = projects() ? projections[d].r : memory.m;
    Require(recurrent.rows() == 4 * memory.cells() && recurrent.cols() == fed_back.cols(),
            "the recurrent weights must be {} x {}", 4 * memory.cells(), fed_back.cols());
    Require(fed_back.has_rounded() == recurrent.is_bf16() &&
                (memory.sums.empty() || memory.gates.has_rounded() == recurrent.is_bf16()),
            "either all factors have rounded copies, or none");
    if (plan.groups == 0) continue;
    Require(!projects() && recurrent.is_bf16() && recurrent.stride() % 8 == 0 &&
                int64_t{rows()} * memory.gates.stride() < kLstmMostGates,
            "the GPU needs folded weights in padded rows, and fewer than 2^32 gates");
  }
}

OpCost LstmSequenceOp::CostWith(int cell_bytes) const {
  const int64_t cells = directions[0].memory.cells();
  const int64_t weight_bytes = directions[0].recurrent.is_bf16() ? sizeof(Bf16) : sizeof(float);
  // A GPU keeps the weights in registers, and a CPU fetches them for every step.
  const int64_t fetches = plan.groups > 0 ? 1 : steps();
  // The first step has no recurrent product.
  const int64_t products =
      weight_count() * rows() - directions[0].recurrent.size() * sequences.streams();
  return {.flops = 2 * products * direction_count,
          .bytes = (fetches * weight_bytes * weight_count() + cell_bytes * cells * rows()) *
                   direction_count};
}

}  // namespace doppio

#include "cumatrix/ops/lstm-sequence.h"

#include <algorithm>

namespace doppio {
namespace {

int DivideUp(int a, int b) { return (a + b - 1) / b; }

const LstmTiling* FindTiling(int cells) {
  return std::ranges::lower_bound(kLstmTilings, cells, {}, &LstmTiling::width);
}

}  // namespace

size_t LstmPlan::ExchangeBytes(int cells, int directions, int streams) {
  const LstmTiling* tiling = FindTiling(cells);
  if (tiling == kLstmTilings.end() || tiling->is_alone()) return 0;
  // Two steps of four gates.
  return size_t{2} * directions * streams * 4 * tiling->width * sizeof(Bf16);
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
                .group_blocks = DivideUp(cells, tiling->block_cells)};
  // A block fills a multiprocessor. The more groups there are, the less each has to exchange.
  const int room = limits.multiprocessors / (directions * plan.group_blocks);
  if (room == 0) {
    return fmt::format("its weights need {} multiprocessors, and we have {}",
                       directions * plan.group_blocks, limits.multiprocessors);
  }
  plan.group_streams = DivideUp(streams, room);
  if (tiling->is_alone()) {
    // A block that holds the whole layer waits for no other, so they need not all run at once.
    plan.group_streams = std::min(plan.group_streams, tile_streams);
  }
  plan.groups = DivideUp(streams, plan.group_streams);
  plan.tile_streams = DivideUp(plan.group_streams, DivideUp(plan.group_streams, tile_streams));
  return plan;
}

void LstmSequenceOp::Check() const {
  for (const auto& [memory, recurrent] : std::span(directions).first(direction_count)) {
    memory.Check(sequences.streams());
    Require(memory.m.has_rounded() && (memory.sums.empty() || memory.gates.has_rounded()) &&
                int64_t{rows()} * memory.gates.stride() < kLstmMostGates,
            "gates and m must have rounded copies, and fewer than 2^32 elements");
    RequireSameShape("a direction's c", memory.c, "the first one's", directions[0].memory.c);
    Require(recurrent.has_rounded() && recurrent.rows() == 4 * memory.cells() &&
                recurrent.cols() == memory.cells() && recurrent.rounded().stride() % 2 == 0,
            "the recurrent weights must be a MixedMatrix of {} x {}", 4 * memory.cells(),
            memory.cells());
  }
}

OpCost LstmSequenceOp::CostWith(int cell_bytes) const {
  const int64_t cells = directions[0].memory.cells();
  const int64_t weights = 4 * cells * cells;
  return {.flops = 2 * weights * (rows() - sequences.streams()) * direction_count,
          .bytes = (2 * weights + cell_bytes * cells * rows()) * direction_count};
}

}  // namespace doppio

#include "cumatrix/ops/lstm-plan.h"

#include <fmt/format.h>

namespace doppio {
namespace {

constexpr size_t kValueBytes = 2;  // bfloat16

// The times in this file are for a step, and fitted to the mean of both passes on an H100.

/// As cuBLAS's products and an LstmCell.
double MicrosecondsStepByStep(const GpuLimits& limits, const LstmSize& size) {
  constexpr double kForLaunch = 4.5;
  constexpr double kProducts = 1e6;  // of two numbers, by a multiprocessor in a microsecond
  constexpr double kCells = 750;     // likewise
  constexpr int kLeastStreams = 64;  // with fewer, fetching the weights takes the time
  const bool projects = size.projected > 0 && size.cells > 2 * size.projected;
  const double weights = projects ? 5.0 * size.projected : 4.0 * size.cells;  // for each cell
  const double for_cell =
      weights * std::max(size.streams, kLeastStreams) / kProducts + size.streams / kCells;
  return (projects ? 3 : 2) * kForLaunch +
         for_cell * size.cells * size.directions / limits.multiprocessors;
}

/// The products that folding adds outside the loop, shared out over a chunk of 20 steps.
double MicrosecondsForFolding(const LstmSize& size) {
  constexpr double kForLaunches = 0.25;
  constexpr double kProducts = 1e10;  // of two numbers in the fold, that add a microsecond
  if (size.projected == 0) return 0;
  return kForLaunches + 4.0 * size.cells * size.cells * size.projected / kProducts;
}

}  // namespace

size_t LstmPlan::ExchangeBytes(bool is_backward) const {
  const LstmTiling& layout = kLstmTilings[tiling];
  if (groups == 0 || layout.is_alone()) return 0;
  // Vectors of the fed-back values: one for each stream, or a part of it from each block.
  const size_t whole = static_cast<size_t>(groups) * group_streams;
  const size_t sources = layout.projects ? group_blocks : layout.width / layout.block_cells;
  const size_t parts = sources * tiles() * 2 * tile_pairs();
  const size_t vectors = layout.projects ? whole + parts : is_backward ? parts : whole;
  return 2 * vectors * layout.width * kValueBytes;  // for two steps
}

double LstmPlan::Microseconds() const {
  constexpr double kForExchange = 0.75;
  constexpr double kForBlock = 0.009;                // that takes part in it
  constexpr double kReceivedBytes = 40e3;            // by a block in a microsecond
  constexpr double kForWeights = 0.3 / (256 << 10);  // for each byte
  constexpr double kForOctet = 0.45 / (256 << 10);   // and again for every eight streams
  constexpr double kForAddingUp = 0.05;              // a stream's parts of a projection
  const LstmTiling& layout = kLstmTilings[tiling];
  const double exchange = kForExchange + kForBlock * group_blocks +
                          tile_streams * layout.width * double{kValueBytes} / kReceivedBytes;
  const double product = (layout.recurrent_bytes() + layout.projection_bytes()) *
                         (kForWeights + kForOctet * CeilDiv(tile_streams, 8));
  const double projecting = layout.projects ? exchange + kForAddingUp * tile_streams : 0;
  return launches * group_tiles() * (exchange + product + projecting);
}

LstmPlanOrReason PlanLstm(const GpuLimits& limits, const LstmSize& size, int tiling) {
  const LstmTiling& layout = kLstmTilings[tiling];
  if (limits.architecture < 80) return "the persistent kernels need code for Ampere or later";
  int tile_streams = layout.most_tile_streams();
  while (tile_streams > 0 && layout.SharedBytes(tile_streams) > limits.shared_bytes) --tile_streams;
  if (tile_streams == 0) return "the card has too little shared memory";

  LstmPlan plan{.tiling = tiling, .group_blocks = CeilDiv(size.cells, layout.block_cells)};
  // A block fills a multiprocessor. The more groups there are, the less each has to exchange.
  const int room = limits.multiprocessors / plan.group_blocks;
  if (room == 0) {
    return fmt::format("its weights need {} multiprocessors, and we have {}", plan.group_blocks,
                       limits.multiprocessors);
  }
  plan.launches = CeilDiv(size.directions, room);
  plan.group_streams = CeilDiv(size.streams, room * plan.launches / size.directions);
  if (layout.is_alone()) {
    // A block that holds the whole layer waits for no other, so they need not all run at once.
    plan.group_streams = std::min(plan.group_streams, tile_streams);
  }
  plan.groups = CeilDiv(size.streams, plan.group_streams);
  plan.tile_streams = CeilDiv(plan.group_streams, CeilDiv(plan.group_streams, tile_streams));
  return plan;
}

LstmPlanOrReason PlanLstm(const GpuLimits& limits, const LstmSize& size) {
  LstmPlanOrReason best = "it is too wide for the persistent kernels";
  double least = MicrosecondsStepByStep(limits, size);
  const LstmTiling* last = nullptr;
  for (int i = 0; i < std::ssize(kLstmTilings); ++i) {
    const LstmTiling& layout = kLstmTilings[i];
    const int fed_back = layout.projects ? size.projected : size.cells;
    if (fed_back == 0 || fed_back > layout.width) continue;
    // Of each kind, only the narrowest that is wide enough is worth trying.
    if (last != nullptr && last->block_cells == layout.block_cells &&
        last->projects == layout.projects)
      continue;
    last = &layout;
    const LstmPlanOrReason tried = PlanLstm(limits, size, i);
    if (layout.is_alone()) return tried;
    const auto* plan = std::get_if<LstmPlan>(&tried);
    const double folding = layout.projects ? 0 : MicrosecondsForFolding(size);
    if (plan != nullptr && plan->Microseconds() + folding < least) {
      least = plan->Microseconds() + folding;
      best = tried;
    } else if (std::holds_alternative<std::string>(best)) {
      best = plan == nullptr ? tried : "that is faster for so many streams on this card";
    }
  }
  return best;
}

LstmPlan PlanBackward(const GpuLimits& limits, LstmPlan forward, int streams) {
  const LstmTiling& layout = kLstmTilings[forward.tiling];
  // With fewer, the gradients are too little work to make way for.
  constexpr int kStreamsWorthRoom = 32;
  // The tensor cores take eight streams at a time.
  const int most_streams = RoundUp(forward.tile_streams, 8);
  if (streams < kStreamsWorthRoom || layout.is_alone() || forward.group_tiles() > 1 ||
      layout.SharedBytes(most_streams) > limits.shared_bytes) {
    return forward;
  }
  LstmPlan plan = forward;
  plan.groups = CeilDiv(streams, most_streams);
  plan.group_streams = plan.tile_streams = CeilDiv(streams, plan.groups);
  return plan;
}

}  // namespace doppio

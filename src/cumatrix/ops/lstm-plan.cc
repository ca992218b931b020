#include "cumatrix/ops/lstm-plan.h"

#include <fmt/format.h>

#include <cstdlib>

namespace doppio {
namespace {

constexpr size_t kValueBytes = 2;  // bfloat16

/// The time of a step as cuBLAS's products and an LstmCell, to compare with a plan's.
double MicrosecondsStepByStep(const GpuLimits& limits, const LstmSize& size) {
  constexpr double kForLaunch = 4.5;
  constexpr double kProducts = 1e6;  // of two numbers, by a multiprocessor in a microsecond
  const bool projects = size.projected > 0 && size.cells > 2 * size.projected;
  const double weights = size.cells * (projects ? 5.0 * size.projected : 4.0 * size.cells);
  return (projects ? 3 : 2) * kForLaunch + weights * size.directions * std::max(size.streams, 64) /
                                               (kProducts * limits.multiprocessors);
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
  // Fitted to the kernels' times on Hopper.
  constexpr double kLatency = 1.0;                    // of an exchange
  constexpr double kReceivedBytes = 25e3;             // by a block in a microsecond
  constexpr double kForWeights = 0.35 / (256 << 10);  // for each byte
  constexpr double kForOctet = 0.45 / (256 << 10);    // and again for every eight streams
  const LstmTiling& layout = kLstmTilings[tiling];
  const double exchange = kLatency + tile_streams * layout.width * kValueBytes / kReceivedBytes;
  const double product = (layout.recurrent_bytes() + layout.projection_bytes()) *
                         (kForWeights + kForOctet * CeilDiv(tile_streams, 8));
  return launches * group_tiles() * ((layout.projects ? 2 : 1) * exchange + product);
}

LstmPlanOrReason PlanLstm(const GpuLimits& limits, const LstmSize& size, int tiling) {
  const LstmTiling& layout = kLstmTilings[tiling];
  if (limits.architecture < 80) return "the persistent kernels need code for Ampere or later";
  int tile_streams = layout.most_tile_streams();
  while (tile_streams > 0 && layout.SharedBytes(tile_streams) > limits.shared_bytes) --tile_streams;
  if (tile_streams == 0) return "the card has too little shared memory";

  LstmPlan plan{.tiling = tiling, .group_blocks = CeilDiv(size.cells, layout.block_cells)};
  plan.variant = getenv("LSTM_VARIANT") ? atoi(getenv("LSTM_VARIANT")) : 1;  // TEMP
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
  if (const char* forced = getenv("LSTM_TILING")) {  // TEMP
    if (atoi(forced) < 0) return "forced";           // TEMP
    return PlanLstm(limits, size, atoi(forced));     // TEMP
  }  // TEMP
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
    if (plan != nullptr && plan->Microseconds() < least) {
      least = plan->Microseconds();
      best = tried;
    } else if (std::holds_alternative<std::string>(best)) {
      best = plan == nullptr ? tried : "that is faster for so many streams on this card";
    }
  }
  return best;
}

}  // namespace doppio

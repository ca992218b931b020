#include "cumatrix/card/card-ranking.h"

#include <algorithm>
#include <deque>
#include <numeric>
#include <tuple>

#include "base/error.h"

#include "base/process-stats.h"

namespace doppio {

std::vector<int> FreestFirst(std::span<const std::string> pci_bus_ids, NvmlLookup lookup) {
  std::vector<int> order(pci_bus_ids.size());
  std::iota(order.begin(), order.end(), 0);
  if (order.size() < 2) return order;  // and NVML need not start

  std::deque<NvmlCard> cards;  // all stay open, so that NVML starts once
  std::vector<std::tuple<int, double, double>> loads;
  try {
    for (const std::string& id : pci_bus_ids) {
      const NvmlCard& card = cards.emplace_back(id, lookup);
      loads.emplace_back(card.Processes().value_or(0), card.Utilization().value_or(0),
                         -card.FreeBytes().value_or(0));
    }
  } catch (const Error&) {
    return order;
  }
  std::ranges::stable_sort(order, {}, [&](int card) { return loads[card]; });
  return order;
}

bool HasRoomToStart(size_t free_bytes, bool is_integrated) {
  constexpr size_t kLeastBytes = 256 << 20;
  return (is_integrated ? AvailableHostBytes() : free_bytes) >= kLeastBytes;
}

}  // namespace doppio

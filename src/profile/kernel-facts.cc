#include "profile/kernel-facts.h"

#include <algorithm>

#include "profile/figures.h"
#include "profile/text-table.h"

namespace doppio {

double KernelFacts::occupancy() const {
  return room > 0 ? full_occupancy * std::min(static_cast<double>(blocks()) / room, 1.0) : 0;
}

std::string KernelFacts::GridText() const {
  std::string text = std::to_string(grid[0]);
  if (grid[1] > 1 || grid[2] > 1) text += fmt::format("x{}", grid[1]);
  if (grid[2] > 1) text += fmt::format("x{}", grid[2]);
  return text;
}

void KeepLargest(std::string_view op, const KernelFacts& facts, std::vector<KernelOfOp>& kernels) {
  const auto alike = std::ranges::find_if(kernels, [&](const KernelOfOp& known) {
    return known.op == op && known.facts.threads == facts.threads &&
           known.facts.registers == facts.registers &&
           known.facts.shared_bytes == facts.shared_bytes;
  });
  if (alike == kernels.end()) {
    kernels.push_back({std::string(op), facts});
  } else if (facts.blocks() > alike->facts.blocks()) {
    alike->facts = facts;
  }
}

std::string FormatKernels(std::span<const KernelOfOp> kernels) {
  TextTable table(
      {"kernel of", "grid", "threads", "registers", "shared,B", "occupancy", "limited by"});
  for (const auto& [op, facts] : kernels) {
    table.Add({op, facts.GridText(), std::to_string(facts.threads), std::to_string(facts.registers),
               std::to_string(facts.shared_bytes), facts.room > 0 ? Percent(facts.occupancy()) : "",
               std::string(facts.limit())});
  }
  return table.Format();
}

}  // namespace doppio

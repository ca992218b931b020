#include "nnet/inference/batch-plan.h"

#include <algorithm>
#include <cstdint>
#include <functional>

namespace doppio {

std::vector<std::vector<int>> PlanBatches(std::span<const int> lengths, const BatchLimits& limits) {
  std::vector<int> order;
  for (int i = 0; i < std::ssize(lengths); ++i) {
    if (lengths[i] > 0) order.push_back(i);
  }
  std::ranges::stable_sort(order, std::greater(), [&](int i) { return lengths[i]; });

  const auto rows_of = [&](int i) { return std::min(lengths[i], limits.chunk_size); };
  std::vector<std::vector<int>> batches;
  for (auto next = order.begin(); next != order.end();) {
    std::vector<int>& batch = batches.emplace_back(1, *next++);
    int64_t rows = rows_of(batch.front());
    for (; next != order.end() && std::ssize(batch) < limits.utterances; ++next) {
      rows += rows_of(limits.is_padded ? batch.front() : *next);
      if (rows > limits.rows) break;
      batch.push_back(*next);
    }
  }
  return batches;
}

}  // namespace doppio

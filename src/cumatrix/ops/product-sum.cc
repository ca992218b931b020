#include "cumatrix/ops/product-sum.h"

#include <algorithm>

namespace doppio {
namespace {

ProductSumPlan PlanOnWarps(const GpuLimits& limits, const ProductSum& sum, int steps,
                           bool sums_columns) {
  ProductTile tile{kBlockRows, 128};
  if (!sums_columns) {
    // The epilogue's patches would reach beyond 96 columns, so that must be the only tile across.
    if (sum.cols <= 96) tile.cols = 96;
    const int64_t tiles = int64_t{CeilDiv(sum.rows, tile.rows)} * CeilDiv(sum.cols, tile.cols);
    if (2 * tiles <= limits.multiprocessors) tile.rows /= 2;
  }
  constexpr int kEpilogueBytes = 9 << 10;  // of shared memory, in which its warps add their sums up
  const int stages = tile.StagesOnWarps(limits, steps, sums_columns ? kEpilogueBytes : 0);
  return {.tile = tile, .stages = stages};
}

}  // namespace

std::optional<ProductSumPlan> PlanProductSum(const GpuLimits& limits, const ProductSum& sum,
                                             const BlockOperands& epilogue) {
  constexpr int kLargestGridY = 65535;
  const auto suits = [&](const ProductTerm& term) {
    return SuitsCopies(term.a) && SuitsCopies(term.b) && !term.a.is_transposed() &&
           term.b.is_transposed() == sum.terms.front().b.is_transposed();
  };
  if (!HasOwnProducts(limits) || sum.terms.size() > ProductSumPlan::kMostTerms ||
      sum.rows > kLargestGridY * kBox || !std::ranges::all_of(sum.terms, suits) ||
      !epilogue.ReadsPacked(/*first=*/1) || epilogue.dropout.drops()) {
    return std::nullopt;
  }
  int steps = 0;
  for (const ProductTerm& term : sum.terms) steps += CeilDiv(term.a.cols(), kBox);
  if (!limits.has_warpgroups) return PlanOnWarps(limits, sum, steps, !epilogue.block_sums.empty());
  if (steps <= ProductSumPlan::kMostShallowSteps) return ProductSumPlan{.is_shallow = true};

  // A bottleneck should be one tile across, so that the wide factor is read once.
  const ProductTile tile{kBlockRows, sum.cols > 128 && sum.cols <= 192 ? 192 : 128};
  const int64_t tiles = int64_t{CeilDiv(sum.rows, tile.rows)} * CeilDiv(sum.cols, tile.cols);
  // Blocks that split the depth also split the rows, and so can't sum a tile's columns.
  const int most_splits = epilogue.block_sums.empty() ? 2 : 1;
  constexpr int kLeastSteps = 4;  // for each block
  int splits = 1;
  while (splits < most_splits && 2 * splits * tiles <= limits.multiprocessors &&
         steps >= 2 * splits * kLeastSteps) {
    splits *= 2;
  }
  // Two narrow blocks share a multiprocessor, so that one multiplies while the other stores.
  const bool is_alone = tile.cols == 192 || splits * tiles <= limits.multiprocessors;
  const int stage_bytes = (is_alone ? 200 : 96) << 10;
  return ProductSumPlan{false, tile, splits,
                        std::clamp(CeilDiv(steps, splits), 2, stage_bytes / tile.StageBytes())};
}

}  // namespace doppio

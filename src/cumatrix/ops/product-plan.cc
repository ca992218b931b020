#include "cumatrix/ops/product-plan.h"

#include "base/integers.h"
#include "cumatrix/gpu-limits.h"

namespace doppio {
namespace {

// The limits below are from timing whole steps of the reference workloads on an H200.
constexpr int kBlocksSharing = 2;  // a multiprocessor
constexpr int kStageBytesAlone = 192 << 10;
constexpr int kMostSplits = 8;
constexpr int kMostSplitsOfLarge = 2;
constexpr int kStepsForLong = 8;
constexpr int kStepsForAnySplit = 64;

/// cuBLAS then needs a second call for the last columns (see cuda/cublas.cc), and that is slow.
bool HasOddWidth(const AddMatMat& product) {
  return IsOddWidth(product.a.stored<Bf16>().cols()) ||
         IsOddWidth(product.b.stored<Bf16>().cols()) || IsOddWidth(product.c.cols());
}

/// cuBLAS has larger tiles, and shares their factors between blocks. Where the arithmetic is most
/// of the time, that gains more than a second kernel costs.
bool IsForCublas(const GpuLimits& limits, const AddMatMat& product, bool is_fused) {
  constexpr int kMostFrames = 4096;
  constexpr int kFramesThatFillTheCard = 1024;
  constexpr double kMostFlops = 5e9;
  constexpr int64_t kMostOddFlops = 100'000'000'000;
  if (limits.has_warpgroups && HasOddWidth(product) && product.Cost().flops <= kMostOddFlops)
    return false;
  const bool is_gradient = product.a.is_transposed();
  const int frames = is_gradient ? product.a.cols() : product.a.rows();
  if (frames > kMostFrames) return true;
  // An update moves so many bytes that it always pays. On Hopper, so does a tall result's epilogue.
  if (is_fused && (is_gradient || (limits.has_warpgroups && frames >= kFramesThatFillTheCard)))
    return false;
  // Below 256 rows, fetching b takes the time.
  return 2.0 * std::max(product.a.rows(), 256) * product.b.size() > kMostFlops;
}

int64_t TileCount(const AddMatMat& product, ProductTile tile) {
  return int64_t{CeilDiv(product.c.rows(), tile.rows)} * CeilDiv(product.c.cols(), tile.cols);
}

/// A derivative that narrows is mostly the output layer's, which has the card to itself.
bool NarrowsToFewTiles(const AddMatMat& derivative, int multiprocessors) {
  return TileCount(derivative, kProductTiles[kSmallTile]) <= multiprocessors &&
         2 * derivative.a.cols() > 3 * derivative.c.cols();
}

/// Small tiles end soonest, if all are on the card at once. But they read the factors twice as
/// often, and the backward pass shares the card with the updates.
bool WantsLargeTiles(const AddMatMat& product, int steps, int multiprocessors) {
  const int64_t small = TileCount(product, kProductTiles[kSmallTile]);
  const int at_once = kBlocksSharing * multiprocessors;
  if (product.b.is_transposed()) return small > at_once;  // the forward pass
  if (product.a.is_transposed())
    return small > multiprocessors || small * steps >= 15 * multiprocessors;
  if (NarrowsToFewTiles(product, multiprocessors)) return false;
  return small > at_once || small * steps >= 24 * multiprocessors;
}

/// A split costs about as much as four steps, and more where blocks must share a multiprocessor.
bool SplitsPay(int splits, int64_t tiles, int steps, int multiprocessors) {
  const int least_steps_alone = splits < kMostSplits ? 4 : 8;  // for each block
  constexpr int kLeastStepsSharing = 16;
  if (splits * tiles <= multiprocessors) return steps + 1 >= splits * least_steps_alone;
  return splits * tiles <= kBlocksSharing * multiprocessors && steps >= splits * kLeastStepsSharing;
}

ProductPlan PlanOnWarpgroups(const GpuLimits& limits, const AddMatMat& product, bool is_fused,
                             bool is_adam) {
  const int room = limits.multiprocessors;
  const int steps = CeilDiv(product.a.cols(), kBox);
  const bool is_large = WantsLargeTiles(product, steps, room);
  // With 64 columns, Adam's states are on their way to registers during the product.
  ProductPlan plan{.tile = !is_large ? kSmallTile : is_adam ? kTallTile : kLargeTile};
  int64_t tiles = TileCount(product, kProductTiles[plan.tile]);
  const int most_splits = is_adam && steps <= kStepsForLong        ? 1
                          : is_large && steps <= kStepsForAnySplit ? kMostSplitsOfLarge
                                                                   : kMostSplits;
  while (plan.splits < most_splits && SplitsPay(2 * plan.splits, tiles, steps, room))
    plan.splits *= 2;

  // One block of twice the rows fetches less than two that share a multiprocessor.
  if (!is_fused && !is_large && plan.splits * tiles > room && product.c.rows() % 128 == 0) {
    plan.tile = kTallTile;
    tiles /= 2;
  }
  const ProductTile tile = kProductTiles[plan.tile];

  // Two blocks should fit a multiprocessor, unless most get one alone and keep it for long. A
  // derivative must find room beside the updates.
  const int64_t blocks = plan.splits * tiles;
  const bool is_derivative = !product.a.is_transposed() && !product.b.is_transposed();
  const bool is_alone = !is_derivative && !is_adam && blocks > room / 2 && blocks <= room &&
                        plan.splits <= 2 && steps >= kStepsForLong * plan.splits;
  const int stage_bytes = kStageBytesAlone / (is_alone ? 1 : kBlocksSharing);
  plan.stages = std::clamp(CeilDiv(steps, plan.splits), 2, stage_bytes / tile.StageBytes());
  return plan;
}

/// Without warpgroups, ours gains only by the kernel that it saves. Where nothing runs beside it,
/// a large product loses more than that, and so does a deep one, since we can't split the depth.
bool PaysOnWarps(const GpuLimits& limits, const AddMatMat& product, bool is_fused) {
  constexpr int64_t kMostForwardFlops = 1'500'000'000;
  constexpr int kMostDepthAlone = 1024;
  if (!is_fused) return false;
  if (product.a.is_transposed()) return true;  // an update
  if (product.b.is_transposed()) return product.Cost().flops <= kMostForwardFlops;
  return product.a.cols() <= kMostDepthAlone || HasOddWidth(product) ||
         !NarrowsToFewTiles(product, limits.multiprocessors);
}

ProductPlan PlanOnWarps(const GpuLimits& limits, const AddMatMat& product, bool is_adam) {
  const int room = limits.multiprocessors;
  const int steps = CeilDiv(product.a.cols(), kBox);
  const int64_t small = TileCount(product, kProductTiles[kSmallTile]);
  ProductPlan plan;
  if (small > kBlocksSharing * room) {
    plan.tile = is_adam ? kTallTile : kLargeTile;
  } else if (product.a.is_transposed()) {
    if (small > room) plan.tile = kTallTile;  // an update leaves room for the derivatives
  } else if (4 * small <= room) {
    plan.tile = kTinyTile;
  }
  plan.stages = kProductTiles[plan.tile].StagesOnWarps(limits, steps);
  return plan;
}

}  // namespace

int ProductTile::StagesOnWarps(const GpuLimits& limits, int steps, int other_bytes) const {
  constexpr int kDriverBytes = 1024;  // of each block; the limit leaves them out once
  constexpr int kMostUseful = 4;
  const int half = (limits.shared_bytes - kDriverBytes) / kBlocksSharing - other_bytes;
  const int bytes = SharedBytes(2) <= half ? half : limits.shared_bytes - other_bytes;
  return std::clamp(std::min(steps + 1, bytes / StageBytes()), 2, kMostUseful);
}

bool SuitsCopies(const Factor& factor) {
  return factor.is_bf16() && factor.rows() > 0 && factor.cols() > 0 &&
         reinterpret_cast<uintptr_t>(factor.data()) % 16 == 0 && factor.stride() % 8 == 0;
}

std::optional<ProductPlan> PlanProduct(const GpuLimits& limits, const AddMatMat& product,
                                       bool is_fused, bool is_adam) {
  constexpr int kLargestGridY = 65535;
  if (!HasOwnProducts(limits) || !SuitsCopies(product.a) || !SuitsCopies(product.b) ||
      product.c.rows() > kLargestGridY * kBox) {
    return std::nullopt;
  }
  if (IsForCublas(limits, product, is_fused)) return std::nullopt;
  if (limits.has_warpgroups) return PlanOnWarpgroups(limits, product, is_fused, is_adam);
  if (!PaysOnWarps(limits, product, is_fused)) return std::nullopt;
  return PlanOnWarps(limits, product, is_adam);
}

}  // namespace doppio

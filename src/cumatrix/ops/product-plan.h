// Which products a GPU runs with our own kernel (cuda/product.cu), and how. The rest are cuBLAS's.
#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "base/integers.h"
#include "cumatrix/gpu-limits.h"
#include "cumatrix/ops/add-mat-mat.h"

namespace doppio {

/// The factors reach shared memory in square boxes of this side.
inline constexpr int kBox = 64;
inline constexpr int kBoxBytes = kBox * kBox * sizeof(Bf16);

/// Rows of Bf16 have an odd width if they are no multiple of this, which makes 16 bytes. Our copies
/// don't mind, but cuBLAS does.
inline constexpr int kEvenWidth = 16 / sizeof(Bf16);
constexpr bool IsOddWidth(int cols) { return cols % kEvenWidth != 0; }

/// A kernel that is compiled: a block makes rows x cols of the result.
struct ProductTile {
  /// Of each row of sums in shared memory, so that a warp's stores fall into different banks.
  static constexpr int kPadding = 8;

  int rows;
  int cols;

  /// The floats from one row of sums to the next.
  constexpr int Pitch() const { return RoundUp(cols, kBox) + kPadding; }
  constexpr int StageBytes() const {
    return (CeilDiv(rows, kBox) + CeilDiv(cols, kBox)) * kBoxBytes;
  }
  /// The sums take the place of the stages in the end.
  constexpr int SharedBytes(int stages) const {
    return std::max<int>(stages * StageBytes(), rows * Pitch() * sizeof(float));
  }
  /// For cards without warpgroups: the stages for so many steps, with which two blocks share a
  /// multiprocessor if they can. Each has `other_bytes` of shared memory besides.
  int StagesOnWarps(const GpuLimits& limits, int steps, int other_bytes = 0) const;
};

/// Hopper has the tall tile only for Adam and for a product without an epilogue. It splits the
/// depth in place of the tiny one.
enum ProductTileIndex : int { kSmallTile, kLargeTile, kTallTile, kTinyTile };
inline constexpr std::array<ProductTile, 4> kProductTiles = {
    {{64, 64}, {128, 128}, {128, 64}, {32, 32}}};

struct ProductPlan {
  static constexpr int kMostStages = 12;

  int tile = kSmallTile;
  int splits = 1;  // blocks that share a tile's depth: 1, 2, 4 or 8
  int stages = 2;  // boxes of the depth that are in shared memory at a time
};

/// The copies to shared memory need rows of bfloat16 that start on 16 bytes.
bool SuitsCopies(const Factor& factor);

/// Whether the build has our products for the card: from Ampere on.
inline bool HasOwnProducts(const GpuLimits& limits) { return limits.architecture >= 80; }

/// Nothing if the product is cuBLAS's. `is_fused` says that our kernel would save a second one.
std::optional<ProductPlan> PlanProduct(const GpuLimits& limits, const AddMatMat& product,
                                       bool is_fused, bool is_adam = false);

}  // namespace doppio

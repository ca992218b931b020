// The innermost code of the CPU's matrix product, which exists once for each instruction set.
//
// Operands are matrices of 32-bit *words*. A word is a float or, where the processor can multiply
// bfloat16, two of those that are neighbours in depth (the dimension that is summed over).
#pragma once

// These serve tile-kernel-templates.h too, which must not be the first to include any.
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <utility>

#include "cumatrix/ops/add-mat-mat.h"

namespace doppio {

/// A tile of sums stays in registers for the whole depth. It has at most this many rows.
inline constexpr int kTileRows = 6;

/// Tiles side by side: sums = left * right, or sums += left * right.
struct Strip {
  const std::byte* left;  // sums.rows() x depth words
  ptrdiff_t left_stride_bytes;
  const float* right;  // from TileKernels::pack_right
  int depth;           // in words
  MatrixView sums;     // with room to fill the last vector of each row
  bool accumulates;
  /// Cache lines to fetch meanwhile, at an even pace. This is what hides the memory's latency.
  std::span<const std::byte* const> prefetches;
};

struct TileKernels {
  int lanes;       // of a vector
  int tile_cols;   // a multiple of lanes
  int word_depth;  // values in a word

  /// Writes a's words by rows. `to` must have room for rows and words up to multiples of `lanes`.
  void (*pack_left)(const Factor& a, MatrixView to);
  /// Writes b's words as panels of tile_cols columns, the last cut to a multiple of `lanes`. `to`
  /// must have room for those columns, and for words up to a multiple of `lanes`.
  void (*pack_right)(const Factor& b, float* to);
  void (*multiply)(const Strip& strip);
};

/// For the active instruction set, and factors of floats or of Bf16.
const TileKernels& ActiveTileKernels(bool is_bf16);

const TileKernels& PortableTileKernels();
const TileKernels& Avx2TileKernels();
const TileKernels& Avx512TileKernels();
const TileKernels& Avx512Bf16TileKernels();

}  // namespace doppio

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

#include "base/integers.h"
#include "cumatrix/ops/add-mat-mat.h"

namespace doppio {

/// Tiles side by side: sums = left * right, or sums += left * right. A tile of sums stays in
/// registers for the whole depth.
struct Strip {
  const std::byte* left;  // sums.rows() x depth words
  ptrdiff_t left_stride_bytes;
  const float* right;  // from TileKernels::pack_right
  int depth;           // from TileKernels::PackedDepth
  MatrixView sums;     // with room to fill the last vector of each row
  bool accumulates;
  /// Cache lines to fetch meanwhile, at an even pace. This is what hides the memory's latency.
  std::span<const std::byte* const> prefetches;
};

struct TileKernels {
  int lanes;        // of a vector
  int tile_rows;    // the most that a strip may have
  int tile_cols;    // a multiple of lanes
  int word_depth;   // values in a word
  int step_words;   // of depth that one instruction takes: 1 or `lanes`
  int block_words;  // the depth at which a strip's left factor suits the first-level cache
  int speedup;  // over vectors of floats, packing included; a guess that only sizes threads' shares

  /// Writes a's words by rows, and zeros up to a multiple of `lanes`. `to` must have room for
  /// those, and for rows up to such a multiple too.
  void (*pack_left)(const Factor& a, MatrixView to);
  /// Writes b's words as panels of tile_cols columns, the last cut to a multiple of `lanes`. `to`
  /// must have room for those columns, and for words up to a multiple of `lanes`.
  void (*pack_right)(const Factor& b, float* to);
  void (*multiply)(const Strip& strip);

  /// The words that hold a depth of `values`, with zeros to fill the last step.
  int PackedDepth(int values) const { return RoundUp(CeilDiv(values, word_depth), step_words); }
};

/// For the active instruction set, and factors of floats or of Bf16.
const TileKernels& ActiveTileKernels(bool is_bf16);

const TileKernels& PortableTileKernels();
const TileKernels& Avx2TileKernels();
const TileKernels& Avx512TileKernels();
const TileKernels& Avx512Bf16TileKernels();
const TileKernels& AmxTileKernels();

}  // namespace doppio

// TapProducts without Hopper's clusters. Blocks split the depth, and leave their parts of the sums
// in the stream's workspace. A second kernel adds those up in a fixed order.
#include "cumatrix/cuda/tap-parts.h"

#include <bit>

#include "cumatrix/cuda/fours.cuh"
#include "cumatrix/cuda/loops.cuh"
#include "cumatrix/cuda/warp-pipeline.cuh"

namespace doppio {
namespace {

constexpr int kWideCols = 128;

struct Taps : Depth {
  // NOLINTBEGIN(readability-identifier-naming): they hide Depth's
  [[maybe_unused]] static constexpr DepthRuns a_runs = kAcrossRows;
  [[maybe_unused]] static constexpr DepthRuns b_runs = kAcrossRows;
  // NOLINTEND(readability-identifier-naming)

  Source a;
  Source b[TapProducts::kMostBoxes];
  int first_row[TapProducts::kMostBoxes];
  int tiles_each;  // across, for each tap

  template <typename Tile>
  __device__ Slabs SlabsOf(int step) const {
    const int k = static_cast<int>(blockIdx.x) / tiles_each;
    return {{a, Tile::first_row(), step * kBox},
            {b[k], Tile::first_col() - k * tiles_each * Tile::kCols, step * kBox - first_row[k]},
            steps};
  }
};

// The grid is the taps' tiles, by the wide factor's, by the splits of the depth. In `parts` the
// splits lie below each other.
template <typename Tile>
__global__ void __launch_bounds__(kWorkers, 2)
    TapPartsKernel(Stamps stamps, const __grid_constant__ Taps taps, MatrixView parts) {
  if constexpr (kTensorCores == TensorCores::kOfWarps) {
    const Stamper stamper(stamps);
    extern __shared__ __align__(1024) std::byte memory[];
    WarpPipeline<Tile, Taps>(taps, memory).Multiply();
    __syncthreads();
    const auto* rows = reinterpret_cast<const typename Tile::Row*>(memory);
    const int top = (blockIdx.z * gridDim.y + blockIdx.y) * Tile::kRows;
#pragma unroll 4
    for (int i = 4 * threadIdx.x; i < Tile::kRows * Tile::kCols; i += 4 * kWorkers) {
      const int r = i / Tile::kCols;
      const int c = i % Tile::kCols;
      reinterpret_cast<FourFloats&>(parts(top + r, Tile::first_col() + c)) =
          reinterpret_cast<const FourFloats&>(rows[r][c]);
    }
  } else {
    __trap();
  }
}

struct AddParts {
  ConstMatrixView parts;
  int part_rows;
  int tap_cols;  // in `parts`
  MatrixView c[TapProducts::kMostBoxes];
  bool transposes;

  __device__ void Element(int wide, int col) const {
    const int narrow = col % tap_cols;
    if (narrow >= (transposes ? c[0].rows() : c[0].cols())) return;
    float sum = 0;
#pragma unroll 8
    for (int r = wide; r < parts.rows(); r += part_rows) sum += parts(r, col);
#pragma unroll
    for (int k = 0; k < TapProducts::kMostBoxes; ++k) {  // a varying index would copy c to memory
      if (k == col / tap_cols) c[k](transposes ? narrow : wide, transposes ? wide : narrow) = sum;
    }
  }
};

}  // namespace

void RunInParts(CudaStream& stream, const TapProducts& op) {
  const int count = static_cast<int>(op.taps.size());
  const int narrow = op.taps.front().b.cols();
  const ProductTile tile{kWideCols, RoundUp(narrow, 96) < RoundUp(narrow, 128) ? 96 : 128};
  Taps taps{};
  taps.steps = CeilDiv(op.a.rows(), kBox);
  taps.tiles_each = CeilDiv(narrow, tile.cols);
  taps.a.matrix = op.a.stored<Bf16>();
  AddParts add{.part_rows = RoundUp(op.a.cols(), tile.rows),
               .tap_cols = taps.tiles_each * tile.cols,
               .transposes = op.transposes};
  for (int k = 0; k < count; ++k) {
    taps.b[k].matrix = op.taps[k].b.stored<Bf16>();
    taps.first_row[k] = op.taps[k].first_row;
    add.c[k] = op.taps[k].c;
  }

  const int across = count * taps.tiles_each;
  const int down = add.part_rows / tile.rows;
  const int cols = count * add.tap_cols;
  const std::span<float> workspace = stream.cublas().workspace();
  const int64_t part_size = std::max(int64_t{add.part_rows} * cols, int64_t{1});
  const int64_t most_parts = std::ssize(workspace) / part_size;
  Require(most_parts > 0, "the workspace is too small for {} columns", op.a.cols());
  constexpr int kLeastSteps = 24;  // for each block
  int splits = 1;
  while (2 * splits <= most_parts &&
         2 * splits * across * down <= stream.limits().multiprocessors &&
         taps.steps >= 2 * splits * kLeastSteps)
    splits *= 2;
  taps.split_bits = std::countr_zero(static_cast<unsigned>(splits));
  taps.stages = tile.StagesOnWarps(stream.limits(), CeilDiv(taps.steps, splits));

  const MatrixView parts(workspace.data(), splits * add.part_rows, cols, cols);
  stream.Launch(
      tile.cols == 96 ? TapPartsKernel<Tile<kWideCols, 96>> : TapPartsKernel<Tile<kWideCols, 128>>,
      LaunchShape{.grid = dim3(across, down, splits),
                  .block = kWorkers,
                  .shared_bytes = tile.SharedBytes(taps.stages)},
      taps, parts);
  add.parts = parts;
  ForEachElement(stream, op.a.cols(), cols, add);
}

}  // namespace doppio

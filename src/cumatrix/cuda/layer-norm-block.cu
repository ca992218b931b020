// A block takes a row at a time, and each thread keeps four of its columns in registers. So the row
// is read once, and the dropout's draws are made while it is on its way.
#include "cumatrix/cuda/loops.cuh"
#include "cumatrix/cuda/philox.cuh"
#include "cumatrix/ops/layer-norm-block.h"

namespace doppio {
namespace {

__device__ float Sum(FourFloats terms) { return (terms[0] + terms[1]) + (terms[2] + terms[3]); }

/// The mean of a row, of which each thread gives four terms.
__device__ float RowMean(FourFloats terms, int cols) {
  return BlockTeam::SumOfThreads(Sum(terms)) / cols;
}

__device__ void StoreRow(const MixedView& y, bool needs_floats, int r, Columns at,
                         FourFloats four) {
  needs_floats || !y.has_rounded() ? at.Store(y, r, four) : at.StoreRounded(y, r, four);
}

__global__ void __launch_bounds__(kMostThreads) ForwardKernel(Stamps stamps, LayerNormBlock op) {
  const Stamper stamper(stamps);
  const LayerNorm& norm = op.norm;
  const int r = blockIdx.x;
  const int cols = norm.x.cols();
  const Columns at(4 * threadIdx.x, cols, /*are_aligned=*/true);
  TakeTurn();
  FourFloats x = at.Load(norm.x, r);
  const FourFloats gain = at.Load(norm.gain.data());
  const FourFloats bias = at.Load(norm.bias.data());
  const FourFloats keep = DrawFactors(op.dropout, r, at);
  const float mean = RowMean(x, cols);
  FourFloats squares;
#pragma unroll
  for (int i = 0; i < 4; ++i)
    squares[i] = at.first() + i < cols ? (x[i] - mean) * (x[i] - mean) : 0;
  const RowMoments row{mean, 1 / sqrtf(RowMean(squares, cols) + norm.epsilon)};
#pragma unroll
  for (int i = 0; i < 4; ++i) x[i] = keep[i] * (gain[i] * row.Normalise(x[i]) + bias[i]);
  StoreRow(norm.y, op.needs_floats, r, at, x);
  if (threadIdx.x == 0) norm.moments[r] = row;
}

// A block takes several rows in turn, and adds up their terms of the gradients.
__global__ void __launch_bounds__(kMostThreads)
    BackwardKernel(Stamps stamps, DiffLayerNormBlock op) {
  const Stamper stamper(stamps);
  const DiffLayerNorm& norm = op.norm;
  const int cols = norm.x.cols();
  const Columns at(4 * threadIdx.x, cols, /*are_aligned=*/true);
  struct Loaded {
    FourFloats x;
    FourFloats y_diff;
    RowMoments moments;
  };
  const auto load = [&](int r) {
    if (r >= norm.x.rows()) return Loaded{};
    return Loaded{at.Load(norm.x, r), at.Load(op.y_diff, r), norm.moments[r]};
  };
  TakeTurn();
  Loaded next = load(blockIdx.x);
  const FourFloats gain = at.Load(norm.gain.data());
  FourFloats of_gain = {};
  FourFloats of_bias = {};
#pragma unroll 1
  for (int r = blockIdx.x; r < norm.x.rows(); r += gridDim.x) {
    const FourFloats keep = DrawFactors(op.dropout, r, at);
    auto [x, d, row] = next;
    next = load(r + gridDim.x);
    FourFloats products;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      d[i] *= keep[i];
      of_gain[i] += d[i] * row.Normalise(x[i]);
      of_bias[i] += d[i];
      d[i] *= gain[i];
      products[i] = d[i] * row.Normalise(x[i]);
    }
    const float2 sums = BlockTeam::SumOfThreads(float2{Sum(d), Sum(products)});
    const float mean = sums.x / cols;
    const float along = sums.y / cols;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const float diff = row.scale * (d[i] - mean - row.Normalise(x[i]) * along);
      d[i] = op.follows_relu && x[i] <= 0 ? 0 : diff;
    }
    StoreRow(norm.x_diff, op.needs_floats, r, at, d);
  }
  if (op.gain_terms.rows() == 0) return;
  at.Store(&op.gain_terms(blockIdx.x, 0), of_gain);
  at.Store(&op.bias_terms(blockIdx.x, 0), of_bias);
}

template <typename Op>
void Launch(CudaStream& stream, void (*kernel)(Stamps, Op), const Op& op, int blocks,
            bool is_aligned) {
  const ConstMatrixView x = op.norm.x;
  const int threads = RoundUp(CeilDiv(x.cols(), 4), kWarpSize);
  if (!is_aligned || !HasAlignedFours(x) || !HasAlignedFours(AsRow(op.norm.gain)) ||
      threads > kMostThreads) {
    return op.ForEachPart([&](const auto& part) { part.RunCuda(stream); });
  }
  stream.Launch(kernel, LaunchShape{.grid = blocks, .block = threads, .start = Start::kEarly}, op);
}

}  // namespace

void LayerNormBlock::RunCuda(CudaStream& stream) const {
  Launch(stream, ForwardKernel, *this, norm.x.rows(),
         HasAlignedFours(norm.y) && HasAlignedFours(AsRow(norm.bias)));
}

void DiffLayerNormBlock::RunCuda(CudaStream& stream) const {
  Launch(stream, BackwardKernel, *this, gain_terms.empty() ? y_diff.rows() : gain_terms.rows(),
         HasAlignedFours(gain_terms) && HasAlignedFours(bias_terms) && HasAlignedFours(y_diff) &&
             HasAlignedFours(norm.x_diff));
}

}  // namespace doppio

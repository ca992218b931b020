// Our own matrix product, which hands its sums to an element-wise op without storing them.
//
// A block makes one tile of the result:
//   1. one thread has the TMA bring the factors, a box deep at a time, to a ring of stages;
//   2. each warpgroup multiplies them for 64 of the tile's rows;
//   3. the sums go through shared memory, so that a warp then has neighbouring columns;
//   4. the op takes them in fours. What it reads has been on its way since the start.
// Where a product has too few tiles to fill the card, the blocks of a cluster split the depth. In
// step 4 each then adds up some rows of all their tiles, in a fixed order.
#include <bit>
#include <utility>

#include "cumatrix/cuda/product-epilogue.cuh"
#include "cumatrix/cuda/product-pipeline.cuh"
#include "cumatrix/cuda/product-update.cuh"
#include "cumatrix/cuda/stamps.cuh"
#include "cumatrix/cuda/turns.cuh"
#include "cumatrix/ops/arithmetic.h"
#include "cumatrix/ops/fused-product.h"

// The kernels are empty for other cards, which leaves their parts unused.
#if defined(__CUDA_ARCH__) && !defined(__CUDA_ARCH_FEAT_SM90_ALL)
#pragma nv_diag_suppress 177
#endif

namespace doppio {
namespace {

__device__ void PrefetchShareOf(std::span<const std::byte> bytes) {
  const int size = static_cast<int>(bytes.size());
  if (size == 0) return;
  const int share = (size / (gridDim.x * gridDim.y * gridDim.z) / 128 + 1) * 128;
  const int first = ((blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x) * share;
  if (first < size) PrefetchBytes(&bytes[first], min(share, size - first));
}

template <typename Tile, bool kIsInside, typename Op>
__device__ void MakeTile(const Product& product, const Op& op, std::byte* memory,
                         typename Pipeline<Tile>::Barriers& barriers) {
  auto* rows = reinterpret_cast<typename Tile::Row*>(memory);
  Pipeline<Tile> pipeline(product, reinterpret_cast<typename Tile::Stage*>(memory), barriers);
  TileEpilogue<Tile, Op, kIsInside> epilogue(product, op);
  const bool is_worker = ThisWarp() < kFeederWarp;

  if (is_worker) {
    epilogue.Prefetch();
    WaitForLastKernel();
    epilogue.LoadBefore();
    pipeline.Multiply(rows);
    epilogue.LoadAfter();
  } else if (IsElected()) {
    WaitForLastKernel();
    pipeline.Feed();
    PrefetchShareOf(product.next);
  }
  __syncwarp();
  __syncthreads();
  if (gridDim.z > 1) SyncCluster();
  LetNextKernelStart();  // any sooner, its blocks would keep those of other streams waiting
  if (is_worker) epilogue.Finish(rows);
  if (gridDim.z > 1) SyncCluster();  // the others may still be reading this block's sums
}

// The grid is the tiles across, by the tiles down, by the splits of the depth.
template <typename Tile, typename Op>
__global__ void __launch_bounds__(kWorkers + kWarpSize, 2)
    ProductKernel(Stamps stamps, const __grid_constant__ Product product,
                  const __grid_constant__ Op op) {
#if !defined(__CUDA_ARCH__) || defined(__CUDA_ARCH_FEAT_SM90_ALL)
  const Stamper stamper(stamps);
  extern __shared__ __align__(1024) std::byte memory[];
  if constexpr (std::is_base_of_v<Update, Op>) {
    if (Tile::first_col() >= product.cols) {
      TakeTurn();
      return op.template UpdateBias<Tile>(product, reinterpret_cast<FourFloats*>(memory));
    }
  }
  __shared__ typename Pipeline<Tile>::Barriers barriers;
  if (TileEpilogue<Tile, Op, true>::IsInside(product)) {
    MakeTile<Tile, true>(product, op, memory, barriers);
  } else {
    MakeTile<Tile, false>(product, op, memory, barriers);
  }
#else
  __trap();  // PlanProduct refuses these cards
#endif
}

template <int kTile, typename Op>
void Launch(CudaStream& stream, const ProductPlan& plan, const Product& product, const Op& op) {
  using Shape = Tile<kProductTiles[kTile].rows, kProductTiles[kTile].cols>;
  dim3 grid(CeilDiv(product.cols, Shape::kCols), CeilDiv(product.rows, Shape::kRows), plan.splits);
  if constexpr (std::is_base_of_v<Update, Op>) grid.x += op.has_bias() ? 1 : 0;
  stream.Launch(ProductKernel<Shape, Op>,
                LaunchShape{.grid = grid,
                            .block = kWorkers + kWarpSize,
                            .shared_bytes = kProductTiles[kTile].SharedBytes(plan.stages),
                            .cluster_depth = plan.splits,
                            .start = Start::kEarly},
                product, op);
}

template <typename Op, size_t... kTiles>
void LaunchPlanned(CudaStream& stream, const ProductPlan& plan, const Product& product,
                   const Op& op, std::index_sequence<kTiles...>) {
  constexpr std::array kLaunchers = {Launch<kTiles, Op>...};
  kLaunchers.at(plan.tile)(stream, plan, product, op);
}

/// Smaller weights are in L2 already, and larger ones would not stay there.
std::span<const std::byte> WorthPrefetching(const Factor& weights) {
  if (!SuitsTma(weights) || weights.bytes() < (2 << 20) || weights.bytes() > (16 << 20)) return {};
  const BasicMatrixView<const Bf16> stored = weights.stored<Bf16>();
  return std::as_bytes(std::span(stored.data(), size_t(stored.rows() - 1) * stored.stride()));
}

/// Returns false, and does nothing, if the product is cuBLAS's.
template <typename Op>
bool MultiplyInto(CudaStream& stream, const AddMatMat& given, bool is_fused, const Op& op) {
  constexpr bool kIsAdam = std::is_same_v<Op, UpdateWithBias<UpdateKind::kPlainAdam>>;
  const std::optional<ProductPlan> plan = PlanProduct(stream.limits(), given, is_fused, kIsAdam);
  if (!plan) return false;
  const Factor& a = given.a;
  const Factor& b = given.b;
  const Depth depth{.a_runs = a.is_transposed() ? kAcrossRows : kAlongRows,
                    .b_runs = b.is_transposed() ? kAlongRows : kAcrossRows,
                    .steps = CeilDiv(a.cols(), kBox),
                    .split_bits = std::countr_zero(static_cast<unsigned>(plan->splits)),
                    .stages = plan->stages};
  const Product product{
      depth,    DescribeForCopies(a),        DescribeForCopies(b),        a.rows(),
      b.cols(), FourWide<Op>::IsAligned(op), WorthPrefetching(given.next)};
  LaunchPlanned(stream, *plan, product, op,
                std::make_index_sequence<kProductTiles.size() -
                                         (kIsAdam || std::is_same_v<Op, StoreProduct> ? 0 : 1)>());
  return true;
}

/// An update that is not plain is left to its own kernel.
bool MultiplyInto(CudaStream& stream, const AddMatMat& product, bool is_fused, const Update& op,
                  const RowSumUpdate& bias = {}) {
  if (!op.is_plain()) return false;
  using enum UpdateKind;
  if (op.target.rule.is_adam())
    return MultiplyInto(stream, product, is_fused, UpdateWithBias<kPlainAdam>{op, bias});
  return op.target.rule.momentum == 0
             ? MultiplyInto(stream, product, is_fused, UpdateWithBias<kPlain>{op, bias})
             : MultiplyInto(stream, product, is_fused,
                            UpdateWithBias<kPlainWithMomentum>{op, bias});
}

}  // namespace

void AddMatMat::RunCuda(CudaStream& stream) const {
  if (c.empty() || MultiplyInto(stream, *this, c.has_rounded(), StoreProduct{alpha, beta, c}))
    return;
  stream.RunForeign([&] { stream.cublas().Multiply(*this); });
  if (c.has_rounded()) RoundToBf16{c}.RunCuda(stream);
}

void StackedProducts::RunCuda(CudaStream& stream) const {
  stream.RunForeign([&] { stream.cublas().Multiply(*this); });
}

template <typename Then>
void FusedProduct<Then>::RunCuda(CudaStream& stream) const {
  if (MultiplyInto(stream, product, /*is_fused=*/true, then)) return;
  product.RunCuda(stream);
  then.RunCuda(stream);
}

template void FusedProduct<Sigmoid>::RunCuda(CudaStream&) const;
template void FusedProduct<Tanh>::RunCuda(CudaStream&) const;
template void FusedProduct<Relu>::RunCuda(CudaStream&) const;
template void FusedProduct<DiffSigmoid>::RunCuda(CudaStream&) const;
template void FusedProduct<DiffTanh>::RunCuda(CudaStream&) const;
template void FusedProduct<DiffRelu>::RunCuda(CudaStream&) const;
template void FusedProduct<RbmUpdate>::RunCuda(CudaStream&) const;
template void FusedProduct<Update>::RunCuda(CudaStream&) const;

void AffineUpdate::RunCuda(CudaStream& stream) const {
  if (MultiplyInto(stream, weights.product, /*is_fused=*/true, weights.then, bias)) return;
  weights.RunCuda(stream);
  bias.RunCuda(stream);
}

}  // namespace doppio

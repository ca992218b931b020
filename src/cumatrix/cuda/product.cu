// Our own matrix product, which hands its sums to an element-wise op without storing them.
//
// A block makes one tile of the result:
//   1. the factors come to a ring of stages in shared memory, a box deep at a time;
//   2. the tensor cores multiply them. Only these two steps differ between Hopper
//      (warpgroup-pipeline.cuh) and other cards (warp-pipeline.cuh);
//   3. the sums go through shared memory, so that a warp then has neighbouring columns;
//   4. the op takes them in fours. What it reads has been on its way since the start.
// Where a product has too few tiles to fill a Hopper card, the blocks of a cluster split the depth.
// In step 4 each then adds up some rows of all their tiles, in a fixed order. Other cards take
// smaller tiles.
#include <bit>
#include <utility>

#include "cumatrix/cuda/product-epilogue.cuh"
#include "cumatrix/cuda/product-pipeline.cuh"
#include "cumatrix/cuda/product-update.cuh"
#include "cumatrix/cuda/stamps.cuh"
#include "cumatrix/cuda/turns.cuh"
#include "cumatrix/ops/arithmetic.h"
#include "cumatrix/ops/fused-product.h"

namespace doppio {
namespace {

template <typename Tile, typename Op>
__device__ void RunBlock(const Product& product, const Op& op) {
  extern __shared__ __align__(1024) std::byte memory[];
  if constexpr (std::is_base_of_v<Update, Op>) {
    if (Tile::first_col() >= product.cols) {
      TakeTurn();
      return op.template UpdateBias<Tile>(product, reinterpret_cast<FourFloats*>(memory));
    }
  }
  if (TileEpilogue<Tile, Op, true>::IsInside(product)) {
    TileEpilogue<Tile, Op, true> epilogue(product, op);
    MakeTile<Tile>(product, epilogue, memory, product.next);
  } else {
    TileEpilogue<Tile, Op, false> epilogue(product, op);
    MakeTile<Tile>(product, epilogue, memory, product.next);
  }
}

template <typename Op>
constexpr bool kIsAdam = std::is_same_v<Op, UpdateWithBias<UpdateKind::kPlainAdam>>;

/// Whether PlanProduct() may choose this tile. The other kernels are left empty.
template <typename Op>
constexpr bool IsPlanned(int tile) {
  if (!kHasWarpgroups) return kTensorCores == TensorCores::kOfWarps;
  return tile == kTallTile ? kIsAdam<Op> || std::is_same_v<Op, StoreProduct> : tile != kTinyTile;
}

// The grid is the tiles across, by the tiles down, by the splits of the depth.
template <int kTile, typename Op>
__global__ void __launch_bounds__(ProductThreads(kHasWarpgroups), 2)
    ProductKernel(Stamps stamps, const __grid_constant__ Product product,
                  const __grid_constant__ Op op) {
  if constexpr (IsPlanned<Op>(kTile)) {
    const Stamper stamper(stamps);
    RunBlock<Tile<kProductTiles[kTile].rows, kProductTiles[kTile].cols>>(product, op);
  } else {
    __trap();
  }
}

template <typename Op, size_t... kTiles>
void Launch(CudaStream& stream, const ProductPlan& plan, const Product& product, const Op& op,
            std::index_sequence<kTiles...>) {
  const std::array kernels = {ProductKernel<kTiles, Op>...};
  const ProductTile tile = kProductTiles.at(plan.tile);
  dim3 grid(CeilDiv(product.cols, tile.cols), CeilDiv(product.rows, tile.rows), plan.splits);
  if constexpr (std::is_base_of_v<Update, Op>) grid.x += op.has_bias() ? 1 : 0;
  stream.Launch(kernels[plan.tile],
                LaunchShape{.grid = grid,
                            .block = ProductThreads(stream.limits().has_warpgroups),
                            .shared_bytes = tile.SharedBytes(plan.stages),
                            .cluster_depth = plan.splits,
                            .start = Start::kEarly},
                product, op);
}

/// Smaller weights are in L2 already, and larger ones would not stay there.
std::span<const std::byte> WorthPrefetching(const Factor& weights) {
  if (!SuitsCopies(weights) || weights.bytes() < (2 << 20) || weights.bytes() > (16 << 20))
    return {};
  const BasicMatrixView<const Bf16> stored = weights.stored<Bf16>();
  return std::as_bytes(std::span(stored.data(), size_t(stored.rows() - 1) * stored.stride()));
}

/// Returns false, and does nothing, if the product is cuBLAS's.
template <typename Op>
bool MultiplyInto(CudaStream& stream, const AddMatMat& given, bool is_fused, const Op& op) {
  const GpuLimits& limits = stream.limits();
  const std::optional<ProductPlan> plan = PlanProduct(limits, given, is_fused, kIsAdam<Op>);
  if (!plan) return false;
  const Factor& a = given.a;
  const Factor& b = given.b;
  const Depth depth{.a_runs = a.is_transposed() ? kAcrossRows : kAlongRows,
                    .b_runs = b.is_transposed() ? kAlongRows : kAcrossRows,
                    .steps = CeilDiv(a.cols(), kBox),
                    .split_bits = std::countr_zero(static_cast<unsigned>(plan->splits)),
                    .stages = plan->stages};
  const Product product{
      depth,    SourceOf(limits, a),         SourceOf(limits, b),         a.rows(),
      b.cols(), FourWide<Op>::IsAligned(op), WorthPrefetching(given.next)};
  Launch(stream, *plan, product, op, std::make_index_sequence<kProductTiles.size()>());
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

// Spreads a product over threads, and gives it its epilogue.
#include "cumatrix/ops/add-mat-mat.h"

#include <deque>
#include <limits>

#include "cumatrix/cpu/blas-product.h"
#include "cumatrix/cpu/blocked-product.h"
#include "cumatrix/cpu/epilogues.h"
#include "cumatrix/ops/activations.h"
#include "cumatrix/ops/arithmetic.h"
#include "cumatrix/ops/fused-product.h"
#include "cumatrix/ops/newton-schulz.h"
#include "cumatrix/ops/rbm.h"
#include "cumatrix/ops/update.h"

namespace doppio {
namespace {

bool UsesBlas() { return ActiveInstructionSet() == InstructionSet::kPortable; }

/// Each thread takes a rectangle of the result and all of its depth. So no sum is split, and the
/// result does not depend on the number of threads.
struct ThreadGrid {
  int down;
  int across;
};

ThreadGrid ChooseGrid(const Factor& a, const Factor& b, const TileKernels& kernels) {
  // What fetching and packing a row of a, or a column of b, costs in rows or columns of sums.
  const double left_cost = a.is_transposed() ? 16 : 8;
  constexpr double kRightCost = 16;
  const int threads =
      ThreadsWorthUsing(ProductNanoseconds(a.rows(), b.cols(), a.cols(), kernels.speedup));
  ThreadGrid best{};
  double least = std::numeric_limits<double>::infinity();
  for (int down = 1; down <= threads; ++down) {
    const int across = threads / down;
    const double rows = std::min(RoundUp(CeilDiv(a.rows(), down), kernels.tile_rows), a.rows());
    const double cols = std::min(RoundUp(CeilDiv(b.cols(), across), kernels.tile_cols), b.cols());
    if (const double cost = rows * cols + left_cost * rows + kRightCost * cols; cost < least) {
      least = cost;
      best = {down, across};
    }
  }
  return best;
}

void Multiply(const Factor& a, const Factor& b, Epilogue epilogue) {
  if (a.rows() == 0 || b.cols() == 0) return;
  if (epilogue.touched[0].bytes() < kCachedBytes) epilogue.touched = {};
  const TileKernels& kernels = ActiveTileKernels(a.is_bf16());
  const ThreadGrid grid = ChooseGrid(a, b, kernels);
  const int count = grid.down * grid.across;
  if (count == 1) {
    return ForEachPart(
        1, [&](int /*part*/) { ProductPart(a, b, {0, a.rows()}, {0, b.cols()}).Work(epilogue); });
  }
  std::deque<ProductPart> parts;
  for (int i = 0; i < count; ++i) {
    parts.emplace_back(a, b, ShareOf(a.rows(), i / grid.across, grid.down, kernels.tile_rows),
                       ShareOf(b.cols(), i % grid.across, grid.across, kernels.tile_cols));
  }
  ForEachPart(count, [&](int own) {
    parts[own].Work(epilogue);
    for (int i = 1; i < count; ++i) parts[(own + i) % count].Help(epilogue);
  });
}

// The matrices that each epilogue touches.
template <typename Function>
Epilogue::Matrices TouchedBy(const Activate<Function>& op) {
  return {op.y.values(), op.y.rounded()};
}
template <typename Function>
Epilogue::Matrices TouchedBy(const DiffActivate<Function>& op) {
  return {op.x_diff.values(), op.x_diff.rounded(), op.y};
}
Epilogue::Matrices TouchedBy(const WeightsView& value, MatrixView velocity) {
  // Only the addresses of the lower halves count.
  const BasicMatrixView<int16_t> lower = value.lower();
  return {
      value,
      Bf16View(reinterpret_cast<Bf16*>(lower.data()), lower.rows(), lower.cols(), lower.stride()),
      velocity};
}
Epilogue::Matrices TouchedBy(const RbmUpdate& op) { return TouchedBy(op.value, op.velocity); }
Epilogue::Matrices TouchedBy(const Update& op) {
  return TouchedBy(op.target.value, op.target.velocity);
}

}  // namespace

void AddMatMat::RunCpu() const {
  if (UsesBlas()) {
    MultiplyWithBlas(*this);
    if (c.has_rounded()) RoundToBf16{c}.RunCpu();
    return;
  }
  const StoreProduct store{.alpha = alpha, .beta = beta, .c = c};
  Multiply(a, b, EpilogueOf(store, {c.values(), c.rounded()}));
}

template <typename Then>
void FusedProduct<Then>::RunCpu() const {
  if (!UsesBlas()) return Multiply(product.a, product.b, EpilogueOf(then, TouchedBy(then)));
  product.RunCpu();
  then.RunCpu();
}

template void FusedProduct<Sigmoid>::RunCpu() const;
template void FusedProduct<Tanh>::RunCpu() const;
template void FusedProduct<Relu>::RunCpu() const;
template void FusedProduct<DiffSigmoid>::RunCpu() const;
template void FusedProduct<DiffTanh>::RunCpu() const;
template void FusedProduct<DiffRelu>::RunCpu() const;
template void FusedProduct<RbmUpdate>::RunCpu() const;
template void FusedProduct<Update>::RunCpu() const;

void StackedProducts::RunCpu() const {
  for (int i = 0; i < count; ++i) Product(i).RunCpu();
}

}  // namespace doppio

// Chooses between a product with an epilogue, and the two as ops of their own.
#pragma once

#include <concepts>

#include "cumatrix/cu-matrix.h"
#include "cumatrix/ops/fused-product.h"
#include "cumatrix/ops/product-sum.h"

namespace doppio {

/// Whether the device has a FusedProduct for this product. cuBLAS has none of our epilogues.
inline bool FusesProduct(const Device& device, const AddMatMat& product) {
  return !device.is_gpu() || PlanProduct(device.gpu_limits(), product, /*is_fused=*/true);
}

/// A GPU's takes only plain updates.
template <typename Then>
bool FusesProduct(const Device& device, const AddMatMat& product, const Then& then) {
  if constexpr (std::same_as<Then, Update>) {
    if (device.is_gpu() && !then.is_plain()) return false;
  }
  return FusesProduct(device, product);
}

/// Runs the two as one op where that is faster, and otherwise as two rows of the table.
template <typename Then>
void MultiplyThen(Device& device, const AddMatMat& product, const Then& then,
                  bool may_fuse = true) {
  if (may_fuse && FusesProduct(device, product, then))
    return device.Run(FusedProduct<Then>{product, then});
  device.Run(product);
  device.Run(then);
}

/// c = the sum, with an AddMatMat for each term.
inline void SumProducts(Device& device, const ProductSum& sum, MatrixView c) {
  const ProductTerm& first = sum.terms.front();
  const int end = first.first_row + first.a.rows();
  for (const MatrixView rest : {c.RowRange(0, first.first_row), c.RowRange(end, c.rows() - end)}) {
    if (!rest.empty()) device.Run(Set{.value = 0, .y = rest});
  }
  for (const ProductTerm& term : sum.terms) {
    device.Run(AddMatMat{.a = term.a,
                         .b = term.b,
                         .beta = &term == &first ? 0.0F : 1.0F,
                         .c = c.RowRange(term.first_row, term.a.rows())});
  }
}

/// Runs `then`, an op of row blocks, with the sum as its x: as one op where the device can.
/// Otherwise the sum goes through then.y's floats, or if there are none, through `scratch`.
template <typename Then>
void SumProductsThen(Device& device, const ProductSum& sum, Then then, VectorView scratch) {
  const int stride = PaddedStride(device, sum.cols);
  const MatrixView c = then.y.has_floats() ? then.y.values()
                                           : MatrixView(scratch.data(), sum.rows, sum.cols, stride);
  then.x = {c};
  if (device.is_gpu()) {
    if (const auto plan = PlanProductSum(device.gpu_limits(), sum, then.operands()))
      return device.Run(FusedProductSum<Then>{sum, then, *plan});
  }
  Require(then.y.has_floats() || scratch.size() >= size_t(sum.rows) * stride,
          "there is no room for a sum of products");
  SumProducts(device, sum, c);
  if constexpr (std::same_as<Then, AddPlaced>) {
    if (then.only_copies() && !then.y.has_rounded()) return;
  }
  device.Run(then);
}

}  // namespace doppio

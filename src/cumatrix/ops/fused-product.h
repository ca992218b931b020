// A matrix product and the element-wise op that follows it, as one op.
#pragma once

#include <string_view>

#include "cumatrix/device.h"
#include "cumatrix/ops/add-mat-mat.h"
#include "cumatrix/ops/product-plan.h"
#include "cumatrix/ops/update.h"

namespace doppio {

/// Has the effect of `product` and then `then`, which reads product.c, except that product.c may
/// stay unwritten: `then` gets each sum through Take(r, c, sum).
template <typename Then>
struct FusedProduct {
  AddMatMat product;
  Then then;

  std::string_view name() const { return Then::kNameAfterProduct; }
  void Check() const {
    product.Check();
    then.Check();
    RequireSameShape("the product", product.c, "what is made of it", then.input());
    Require(product.alpha == 1 && product.beta == 0 && !product.c.has_rounded() &&
                then.input().data() == product.c.data(),
            "the second op must read the plain product");
  }
  OpCost Cost() const {
    return product.Cost() + then.Cost() + OpCost{.bytes = -2 * product.c.bytes()};
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// The updates of an affine layer, as one op. bias.x is the product's a, before transposing.
struct AffineUpdate {
  FusedProduct<Update> weights;
  RowSumUpdate bias;

  std::string_view name() const { return "AddMatMat+AddRowSumMat+Update"; }
  void Check() const {
    weights.Check();
    bias.Check();
    Require(weights.product.a.is_transposed() && weights.product.a.data() == Factor(bias.x).data(),
            "the two gradients must come from one matrix");
  }
  OpCost Cost() const {
    return weights.Cost() + bias.Cost() + OpCost{.bytes = -weights.product.a.bytes()};
  }
  void RunCpu() const {
    weights.RunCpu();
    bias.RunCpu();
  }
  void RunCuda(CudaStream& stream) const;
};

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

}  // namespace doppio

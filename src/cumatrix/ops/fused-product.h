// A matrix product and the element-wise op that follows it, as one op.
#pragma once

#include <string_view>

#include "cumatrix/gpu-limits.h"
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

}  // namespace doppio

// A matrix product and the element-wise op that follows it, as one op.
#pragma once

#include <string_view>

#include "cumatrix/device.h"
#include "cumatrix/ops/add-mat-mat.h"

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
    Require(product.alpha == 1 && product.beta == 0 && then.input().data() == product.c.data(),
            "the second op must read the plain product");
  }
  OpCost Cost() const {
    return product.Cost() + then.Cost() + OpCost{.bytes = -2 * product.c.bytes()};
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const {
    product.RunCuda(stream);
    then.RunCuda(stream);
  }
};

/// Whether a FusedProduct is any faster than its parts. cuBLAS has none of our epilogues.
inline bool FusesProducts(const Device& device) { return !device.is_gpu(); }

/// Runs the two as one op where that is faster, and otherwise as two rows of the table.
template <typename Then>
void MultiplyThen(Device& device, const AddMatMat& product, const Then& then,
                  bool may_fuse = true) {
  if (may_fuse && FusesProducts(device)) return device.Run(FusedProduct<Then>{product, then});
  device.Run(product);
  device.Run(then);
}

}  // namespace doppio

// Chooses between a FusedProduct and its two ops.
#pragma once

#include <concepts>

#include "cumatrix/device.h"
#include "cumatrix/ops/fused-product.h"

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

}  // namespace doppio

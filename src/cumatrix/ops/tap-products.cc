#include "cumatrix/ops/tap-products.h"

#include <algorithm>

#include "base/integers.h"
#include "cumatrix/ops/product-plan.h"

namespace doppio {

bool TapProducts::Fits(const GpuLimits& limits) const {
  const auto suits = [](const Factor& factor) {
    return SuitsTma(factor) && !factor.is_transposed();
  };
  return limits.has_warpgroups && suits(a) && std::ranges::all_of(taps, suits, &Tap::b) &&
         std::ssize(taps) * CeilDiv(taps.front().b.cols(), kBox) <= kMostBoxes;
}

}  // namespace doppio

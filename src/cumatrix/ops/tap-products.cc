#include "cumatrix/ops/tap-products.h"

#include <algorithm>

#include "base/integers.h"
#include "cumatrix/ops/product-plan.h"

namespace doppio {

bool TapProducts::Fits(const GpuLimits& limits) const {
  const auto suits = [](const Factor& factor) {
    return SuitsCopies(factor) && !factor.is_transposed();
  };
  return HasOwnProducts(limits) && (limits.has_warpgroups || a.cols() <= kMostWideCols) &&
         suits(a) && std::ranges::all_of(taps, suits, &Tap::b) &&
         std::ssize(taps) * CeilDiv(taps.front().b.cols(), kBox) <= kMostBoxes;
}

}  // namespace doppio

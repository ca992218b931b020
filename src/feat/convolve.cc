// Overlap-add, with blocks that are as long as the filter or longer.
#include "feat/convolve.h"

#include <kiss_fftr.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <memory>
#include <new>
#include <vector>

namespace doppio {

Vector Convolve(ConstVectorView signal, ConstVectorView filter) {
  const size_t size = std::bit_ceil(std::max<size_t>(2 * filter.size(), 1024));
  const auto plan_for = [&](int is_inverse) {
    std::shared_ptr<kiss_fftr_state> plan(
        kiss_fftr_alloc(static_cast<int>(size), is_inverse, nullptr, nullptr), std::free);
    if (!plan) throw std::bad_alloc();
    return plan;
  };
  const auto forward = plan_for(0);
  const auto inverse = plan_for(1);
  Vector block(size);
  const auto spectrum_of = [&](ConstVectorView samples) {
    std::fill(std::ranges::copy(samples, block.begin()).out, block.end(), 0);
    std::vector<kiss_fft_cpx> bins(size / 2 + 1);
    kiss_fftr(forward.get(), block.data(), bins.data());
    return bins;
  };

  const std::vector<kiss_fft_cpx> gains = spectrum_of(filter);
  const size_t step = size - filter.size() + 1;
  Vector result(signal.size() + filter.size() - 1);
  for (size_t first = 0; first < signal.size(); first += step) {
    std::vector<kiss_fft_cpx> bins =
        spectrum_of(signal.subspan(first, std::min(step, signal.size() - first)));
    for (size_t k = 0; k < bins.size(); ++k)
      bins[k] = {bins[k].r * gains[k].r - bins[k].i * gains[k].i,
                 bins[k].r * gains[k].i + bins[k].i * gains[k].r};
    kiss_fftri(inverse.get(), bins.data(), block.data());
    for (size_t i = 0; i < std::min(size, result.size() - first); ++i)
      result[first + i] += block[i] / static_cast<float>(size);
  }
  return result;
}

}  // namespace doppio

#include "feat/resample.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>
#include <vector>

#include "base/error.h"
#include "feat/dot.h"

namespace doppio {
namespace {

// This filter gives Kaldi's features. The sharper ones of resampling libraries would change the
// highest mel bins, and so not suit a model that was trained on Kaldi's.
constexpr double kCutoff = 0.99;   // of the lower Nyquist frequency
constexpr int kZeroCrossings = 6;  // on each side

}  // namespace

/// A sinc in a Hann window around `centre`, a time in input samples. `band` is the share of the
/// input's spectrum that passes.
Resampler::Taps Resampler::LowPassTaps(double centre, double band) {
  const double reach = kZeroCrossings / band;
  Taps taps{.first = static_cast<int64_t>(std::ceil(centre - reach))};
  for (int64_t i = taps.first; i <= static_cast<int64_t>(std::floor(centre + reach)); ++i) {
    const double angle = std::numbers::pi * band * (static_cast<double>(i) - centre);
    const double sinc = angle == 0 ? 1 : std::sin(angle) / angle;
    const double window = 0.5 + 0.5 * std::cos(angle / kZeroCrossings);
    taps.weights.push_back(static_cast<float>(band * sinc * window));
  }
  return taps;
}

Resampler::Resampler(int from, int to) : from_(from), to_(to) {
  Require(from > 0 && to > 0, "can't resample from {} Hz to {} Hz", from, to);
  phases_ = to / std::gcd(from, to);
  stride_ = from / std::gcd(from, to);
}

Vector Resampler::Accept(ConstVectorView samples, bool are_last) {
  held_.insert(held_.end(), samples.begin(), samples.end());
  const int64_t size = dropped_ + std::ssize(held_);
  const int64_t count = (size * to_ + from_ - 1) / from_;
  Require(count - made_ <= std::numeric_limits<int>::max(),
          "resampling from {} Hz to {} Hz gives {} samples, too many for one utterance", from_, to_,
          count);
  const double band = kCutoff * std::min(from_, to_) / from_;
  Vector out;
  out.reserve(count - made_);
  int64_t begin = dropped_;
  for (; made_ < count; ++made_) {
    const int64_t phase = made_ % phases_;
    if (phase == std::ssize(taps_))
      taps_.push_back(LowPassTaps(static_cast<double>(phase) * from_ / to_, band));
    const auto& [first, weights] = taps_[phase];
    const int64_t start = first + made_ / phases_ * stride_;
    if (start + std::ssize(weights) > size && !are_last) break;
    begin = std::max<int64_t>(start, 0);
    const int64_t end = std::min(start + std::ssize(weights), size);
    out.push_back(Dot(std::span(held_).subspan(begin - dropped_, end - begin),
                      std::span(weights).subspan(begin - start)));
  }
  held_.erase(held_.begin(), held_.begin() + (begin - dropped_));
  dropped_ = begin;
  return out;
}

Vector Resample(ConstVectorView signal, int from, int to) {
  return Resampler(from, to).Accept(signal, /*are_last=*/true);
}

}  // namespace doppio

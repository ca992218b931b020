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

/// The weights of consecutive input samples in one output sample.
struct Taps {
  int64_t first;
  Vector weights;
};

/// A sinc in a Hann window around `centre`, a time in input samples. `band` is the share of the
/// input's spectrum that passes.
Taps LowPassTaps(double centre, double band) {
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

}  // namespace

Vector Resample(ConstVectorView signal, int from, int to) {
  Require(from > 0 && to > 0, "can't resample from {} Hz to {} Hz", from, to);
  const int64_t size = std::ssize(signal);
  const int64_t count = (size * to + from - 1) / from;
  Require(count <= std::numeric_limits<int>::max(),
          "resampling from {} Hz to {} Hz gives {} samples, too many for one utterance", from, to,
          count);

  // The two grids of samples meet again after `phases` outputs and `stride` inputs, and from
  // there the taps repeat.
  const int phases = to / std::gcd(from, to);
  const int stride = from / std::gcd(from, to);
  const double band = kCutoff * std::min(from, to) / from;
  std::vector<Taps> taps;
  for (int phase = 0; phase < std::min<int64_t>(phases, count); ++phase) {
    taps.push_back(LowPassTaps(static_cast<double>(phase) * from / to, band));
  }

  Vector out(count);
  for (int i = 0; i < count; ++i) {
    const auto& [first, weights] = taps[i % phases];
    const int64_t start = first + int64_t{i / phases} * stride;
    const int64_t begin = std::max<int64_t>(start, 0);
    const int64_t end = std::min(start + std::ssize(weights), size);
    out[i] = Dot(signal.subspan(begin, end - begin), std::span(weights).subspan(begin - start));
  }
  return out;
}

}  // namespace doppio

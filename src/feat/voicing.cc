#include "feat/voicing.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "feat/dot.h"

namespace doppio {
namespace {

constexpr int kLowestPitch = 60;  // Hz
constexpr int kHighestPitch = 500;
constexpr float kWindow = 0.03F;  // seconds
constexpr float kLeastCorrelation = 0.6F;

/// Rumble is so narrow a band that it would look periodic.
Vector WithoutRumble(ConstVectorView samples, int sample_rate) {
  constexpr float kCorner = 250;  // Hz
  const float pole = std::exp(-2 * std::numbers::pi_v<float> * kCorner / sample_rate);
  Vector out(samples.size());
  for (size_t i = 1; i < out.size(); ++i) out[i] = samples[i] - samples[i - 1] + pole * out[i - 1];
  return out;
}

/// `samples` are a window, and as many more as the longest period.
bool IsPeriodic(ConstVectorView samples, int window, int shortest_period) {
  const ConstVectorView first = samples.first(window);
  const float energy = Dot(first, first);
  bool has_dipped = false;  // a wave is unlike itself somewhere within its period
  for (int lag = 1; lag + window <= std::ssize(samples); ++lag) {
    const ConstVectorView later = samples.subspan(lag, window);
    const float product = Dot(first, later);
    has_dipped |= product < 0;
    // The mean of the two energies, so that a knock which dies away is unlike itself.
    if (has_dipped && lag >= shortest_period && product > kLeastCorrelation * energy / 2 &&
        product > kLeastCorrelation * (energy + Dot(later, later)) / 2)
      return true;
  }
  return false;
}

}  // namespace

bool HasVoicing(ConstVectorView samples, int sample_rate) {
  const Vector filtered = WithoutRumble(samples, sample_rate);
  const auto window = static_cast<int>(kWindow * sample_rate);
  const size_t length = window + sample_rate / kLowestPitch;
  for (size_t first = 0; first + length <= filtered.size(); first += sample_rate / 100) {
    const ConstVectorView part = std::span(filtered).subspan(first, length);
    if (IsPeriodic(part, window, sample_rate / kHighestPitch)) return true;
  }
  return false;
}

}  // namespace doppio

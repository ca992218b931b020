#include "feat/pauses.h"

#include <algorithm>
#include <numeric>

namespace doppio {
namespace {

constexpr int kSmoothing = 2;        // frames on each side
constexpr int kShortestPause = 20;   // frames; a stop's closure is shorter
constexpr double kBackground = 0.1;  // this and the next are quantiles of the levels
constexpr double kSpeech = 0.95;
constexpr float kThreshold = 0.4;  // of the way from the one to the other

/// The mean log energy around each frame.
Vector Levels(ConstMatrixView log_mel) {
  Vector levels(log_mel.rows());
  for (int t = 0; t < log_mel.rows(); ++t) {
    for (int near = t - kSmoothing; near <= t + kSmoothing; ++near) {
      const ConstVectorView row = log_mel.Row(std::clamp(near, 0, log_mel.rows() - 1));
      levels[t] += std::accumulate(row.begin(), row.end(), 0.0F);
    }
    levels[t] /= static_cast<float>((2 * kSmoothing + 1) * log_mel.cols());
  }
  return levels;
}

float Quantile(Vector values, double share) {
  const auto place = values.begin() + static_cast<int>(share * std::ssize(values));
  std::ranges::nth_element(values, place);
  return *place;
}

}  // namespace

std::vector<bool> FindPauses(ConstMatrixView log_mel) {
  std::vector<bool> is_pause(log_mel.rows());
  if (log_mel.empty()) return is_pause;
  const Vector levels = Levels(log_mel);
  const float background = Quantile(levels, kBackground);
  const float threshold = background + kThreshold * (Quantile(levels, kSpeech) - background);
  int first = 0;  // of the quiet frames before t
  for (int t = 0; t <= log_mel.rows(); ++t) {
    if (t < log_mel.rows() && levels[t] < threshold) continue;
    if (t - first >= kShortestPause) std::fill_n(is_pause.begin() + first, t - first, true);
    first = t + 1;
  }
  return is_pause;
}

}  // namespace doppio

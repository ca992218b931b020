#include "feat/bandwidth.h"

#include <algorithm>
#include <numbers>
#include <numeric>

#include "feat/dot.h"
#include "feat/fbank.h"

namespace doppio {

float FindBandwidth(std::span<const double> mean_log_mel, const MelOptions& mel, int sample_rate,
                    float least_cliff) {
  constexpr int kSlope = 3;    // bins that the cliff may take
  constexpr int kPlateau = 4;  // bins before those
  constexpr double kDecibels = 10 / std::numbers::ln10;
  const std::vector<double> corners = MelCorners(mel, static_cast<float>(sample_rate));
  for (int foot = std::max(kPlateau + kSlope, mel.num_bins / 3); foot + 1 < mel.num_bins; ++foot) {
    const double before =
        std::ranges::min(mean_log_mel.subspan(foot - kSlope - kPlateau, kPlateau));
    const double after = std::ranges::max(mean_log_mel.subspan(foot));
    if (kDecibels * (before - after) > least_cliff) return static_cast<float>(corners[foot]);
  }
  return static_cast<float>(corners.back());
}

float MeasureBandwidth(ConstVectorView samples, int sample_rate) {
  // Real microphones have shown up to 15 dB, and upsampled speech at least 25.
  constexpr float kLeastCliff = 22;
  const MelOptions mel{.num_bins = 40};
  const Matrix log_mel =
      Fbank({.front_end = {.frame = {.sample_frequency = static_cast<float>(sample_rate)},
                           .mel = mel}})
          .Compute({.samples = samples});
  // The louder half of the frames stands highest above the noise that fills an empty band.
  std::vector<int> frames(log_mel.rows());
  std::iota(frames.begin(), frames.end(), 0);
  const auto middle = frames.begin() + std::ssize(frames) / 2;
  std::ranges::nth_element(frames, middle, {}, [&](int t) { return Sum(log_mel.Row(t)); });
  frames.erase(frames.begin(), middle);
  std::vector<double> mean(mel.num_bins);
  for (const int t : frames) {
    for (int bin = 0; bin < mel.num_bins; ++bin) mean[bin] += log_mel(t, bin) / std::ssize(frames);
  }
  return FindBandwidth(mean, mel, sample_rate, kLeastCliff);
}

}  // namespace doppio

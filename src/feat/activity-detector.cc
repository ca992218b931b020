#include "feat/activity-detector.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace doppio {
namespace {

constexpr int kBinsInBand = 5;
constexpr float kRise = 8;           // dB; the levels of steady noise span less
constexpr float kLoudRise = 16;      // dB
constexpr float kLeastEnergy = 100;  // about that of rounding to 16 bits
constexpr float kInfinity = std::numeric_limits<float>::infinity();

FbankOptions OptionsFor(int sample_rate, int bins) {
  return {.front_end = {.frame = {.sample_frequency = static_cast<float>(sample_rate)},
                        .mel = {.num_bins = bins},
                        .dither = 0},
          .use_log_fbank = false};
}

}  // namespace

bool IsDigitalSilence(ConstVectorView samples) {
  const auto [least, most] = std::ranges::minmax(samples);
  return most - least <= 2;  // converters add a dither of +-1
}

ActivityDetector::ActivityDetector(int sample_rate)
    : fbank_(OptionsFor(sample_rate, kBands * kBinsInBand)) {
  Add({}, /*is_muted=*/true);
}

std::optional<FrameRange> ActivityDetector::Accept(ConstVectorView frame) {
  const Matrix bins = fbank_.Compute({.samples = frame});
  Bands& energies = energies_.emplace_back();
  for (int bin = 0; bin < bins.cols(); ++bin) energies[bin / kBinsInBand] += bins(0, bin);
  if (energies_.size() > kSmoothing) energies_.pop_front();

  Bands levels{};
  for (int b = 0; b < kBands; ++b) {
    for (const Bands& earlier : energies_) levels[b] += earlier[b];
    levels[b] = 10 * std::log10(1 + levels[b] / (kLeastEnergy * energies_.size()));
  }
  if (IsDigitalSilence(frame)) last_muted_ = frames_;
  return Add(levels, /*is_muted=*/frames_ - last_muted_ <= kSmoothing);
}

std::optional<FrameRange> ActivityDetector::Finish() { return Add({}, /*is_muted=*/true); }

std::optional<FrameRange> ActivityDetector::Add(const Bands& levels, bool is_muted) {
  std::optional<FrameRange> active;
  Bands lowest;
  lowest.fill(kInfinity);
  Bands background = lowest;
  for (int64_t t = frames_ - std::ssize(recent_); Frame& frame : recent_) {
    bool has_fallen = false;
    for (int b = 0; b < kBands; ++b) {
      has_fallen |= levels[b] < frame.thresholds[b];
      lowest[b] = std::min(lowest[b], frame.levels[b]);
      if (!frame.is_muted) background[b] = std::min(background[b], frame.levels[b]);
    }
    if (has_fallen && !frame.is_active) active = FrameRange{active ? active->first : t, t + 1};
    frame.is_active |= has_fallen;
    ++t;
  }

  Frame frame{.levels = levels, .is_muted = is_muted, .is_loud = false};
  for (int b = 0; b < kBands; ++b) {
    frame.thresholds[b] = levels[b] > lowest[b] + kRise ? levels[b] - kRise : -kInfinity;
    frame.is_loud |= levels[b] > background[b] + kLoudRise;
  }
  recent_.push_back(frame);
  if (recent_.size() > kReach) recent_.pop_front();
  ++frames_;
  return active;
}

bool ActivityDetector::HasLoudFrameFrom(int64_t first) const {
  const int64_t count = std::clamp<int64_t>(frames_ - first, 0, std::ssize(recent_));
  return std::ranges::any_of(recent_.end() - count, recent_.end(), &Frame::is_loud);
}

}  // namespace doppio

#include "feat/framer.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.h"
#include "base/text.h"
#include "feat/dot.h"

namespace doppio {
namespace {

constexpr int kMostSamples = 1 << 24;  // in a frame or a shift; far beyond any use

int ToSamples(std::string_view flag, float milliseconds, float rate, int least) {
  Require(rate > 0, "--sample-frequency is {} but must be positive", rate);
  const double samples = std::trunc(rate * 0.001 * milliseconds);
  Require(samples >= least && samples <= kMostSamples,
          "--{}={} (milliseconds) is {} samples at {} Hz, but must be {} to {}", flag, milliseconds,
          samples, rate, least, kMostSamples);
  return static_cast<int>(samples);
}

/// `angle` runs from 0 at the first sample to 2 pi at the last.
double WindowAt(const FrameOptions& options, double angle) {
  const std::string& type = options.window_type;
  if (type == "povey") return std::pow(0.5 - 0.5 * std::cos(angle), 0.85);
  if (type == "hanning") return 0.5 - 0.5 * std::cos(angle);
  if (type == "hamming") return 0.54 - 0.46 * std::cos(angle);
  if (type == "sine") return std::sin(angle / 2);
  if (type == "rectangular") return 1;
  if (type == "blackman") {
    const double coeff = options.blackman_coeff;
    return coeff - 0.5 * std::cos(angle) + (0.5 - coeff) * std::cos(2 * angle);
  }
  Fail("--window-type is {} but must be povey, hanning, hamming, sine, rectangular or blackman",
       Quoted(type));
}

/// Folds any index into 0..size-1: -1 becomes 0, and size becomes size - 1.
int64_t Mirror(int64_t index, int64_t size) {
  const int64_t period = 2 * size;
  const int64_t phase = (index % period + period) % period;
  return phase < size ? phase : period - 1 - phase;
}

}  // namespace

void FrameOptions::Register(CommandLine& command_line) {
  command_line.Add("sample-frequency", &sample_frequency, "The audio's sample rate in Hz");
  command_line.Add("frame-length", &frame_length, "Length of a frame in milliseconds");
  command_line.Add("frame-shift", &frame_shift, "Step between frames in milliseconds");
  command_line.Add("snip-edges", &snip_edges,
                   "Keep only frames that fit in the audio; if false, mirror it at its ends and "
                   "give one frame for each shift");
  command_line.Add("remove-dc-offset", &remove_dc_offset, "Subtract each frame's mean");
  command_line.Add("preemphasis-coefficient", &preemphasis_coefficient,
                   "k in y[i] = x[i] - k x[i-1]");
  command_line.Add("window-type", &window_type,
                   "povey, hanning, hamming, sine, rectangular or blackman");
  command_line.Add("blackman-coeff", &blackman_coeff, "Constant term of the Blackman window");
}

Framer::Framer(const FrameOptions& options)
    : options_(options),
      length_(ToSamples("frame-length", options.frame_length, options.sample_frequency, 2)),
      shift_(ToSamples("frame-shift", options.frame_shift, options.sample_frequency, 1)),
      window_(length_) {
  Require(options.preemphasis_coefficient >= 0 && options.preemphasis_coefficient <= 1,
          "--preemphasis-coefficient is {} but must be 0 to 1", options.preemphasis_coefficient);
  for (int i = 0; i < length_; ++i) {
    window_[i] = static_cast<float>(WindowAt(options, 2 * std::numbers::pi * i / (length_ - 1)));
  }
}

int Framer::CountFrames(int samples) const {
  if (!options_.snip_edges) return static_cast<int>((int64_t{samples} + shift_ / 2) / shift_);
  return samples < length_ ? 0 : 1 + (samples - length_) / shift_;
}

void Framer::Cut(ConstVectorView signal, int t, VectorView frame) const {
  // Without snipping, frame t is centred on the middle of the t-th shift.
  const int64_t start = int64_t{t} * shift_ + (options_.snip_edges ? 0 : shift_ / 2 - length_ / 2);
  if (start >= 0 && start + length_ <= std::ssize(signal)) {
    std::ranges::copy(signal.subspan(start, length_), frame.begin());
  } else {
    for (int i = 0; i < length_; ++i) frame[i] = signal[Mirror(start + i, std::ssize(signal))];
  }
}

void Framer::RemoveOffset(VectorView frame) const {
  if (!options_.remove_dc_offset) return;
  const float mean = Sum(frame) / static_cast<float>(length_);
  for (float& sample : frame) sample -= mean;
}

void Framer::Shape(ConstVectorView frame, VectorView out) const {
  const float k = options_.preemphasis_coefficient;
  out[0] = (frame[0] - k * frame[0]) * window_[0];
  for (int i = 1; i < length_; ++i) out[i] = (frame[i] - k * frame[i - 1]) * window_[i];
}

}  // namespace doppio

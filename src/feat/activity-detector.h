// Voice activity detection by energy.
//
// Speech rises above the background and falls back within a second or so, in some band. Steady
// noise does neither, and noise that starts or stops does only one. So a frame is active if a band
// is much louder in it than at some time shortly before, and also shortly after. That needs no
// estimate of the noise, and no time to adapt.
#pragma once

#include <array>
#include <deque>
#include <optional>

#include "feat/fbank.h"

namespace doppio {

/// Frames that count from the recording's start.
struct FrameRange {
  int64_t first;
  int64_t end;
};

/// Whether samples are as good as constant, as where an editor or a noise gate has muted them.
bool IsDigitalSilence(ConstVectorView samples);

class ActivityDetector {
 public:
  static constexpr int kFramesPerSecond = 100;
  /// The frames on each side among which a quieter one is sought.
  static constexpr int kReach = 150;
  /// A level is the mean of so many frames, the last of which it counts for.
  static constexpr int kSmoothing = 7;

  explicit ActivityDetector(int sample_rate);

  const Framer& framer() const { return fbank_.framer(); }

  /// Takes the samples of the next frame. Returns the span of the earlier frames that it shows to
  /// be active.
  std::optional<FrameRange> Accept(ConstVectorView frame);
  /// The same for the silence after the recording's end.
  std::optional<FrameRange> Finish();

  /// Whether a frame from `first` on is so loud that it will be active once the sound ends.
  bool HasLoudFrameFrom(int64_t first) const;

 private:
  static constexpr int kBands = 4;
  using Bands = std::array<float, kBands>;

  struct Frame {
    Bands levels;  // dB
    /// A later frame below one of these makes it active. Minus infinity where it has not risen.
    Bands thresholds;
    bool is_muted;  // in part
    bool is_loud;
    bool is_active = false;
  };

  std::optional<FrameRange> Add(const Bands& levels, bool is_muted);

  Fbank fbank_;
  std::deque<Bands> energies_;  // of the last kSmoothing frames
  std::deque<Frame> recent_;    // the last kReach
  int64_t frames_ = -1;         // the silence before the start has this number
  int64_t last_muted_ = -1;
};

}  // namespace doppio

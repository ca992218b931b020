// Cuts a recording into segments of speech, as its samples come. How they are divided into pieces
// changes nothing.
#pragma once

#include <optional>
#include <vector>

#include "feat/activity-detector.h"

namespace doppio {

struct SegmenterOptions {
  float min_pause;    // seconds
  float max_segment;  // seconds
  bool needs_voicing;
};

/// Speech, with a little of the pause on each side.
struct AudioSegment {
  int64_t first_sample;
  Vector samples;
};

class Segmenter {
 public:
  Segmenter(int sample_rate, const SegmenterOptions& options);

  /// Returns the segments that these samples end.
  std::vector<AudioSegment> Accept(ConstVectorView samples, bool are_last);

  /// Samples with which the next segment is sure to begin. They last until Accept().
  ConstVectorView settled() const;

 private:
  /// Of whole shifts.
  ConstVectorView SamplesOf(FrameRange frames) const;
  void NoteActivity(std::optional<FrameRange> active);
  bool HasPaused(FrameRange speech) const;
  /// The first frame of its segment.
  int64_t StartOf(FrameRange speech) const;
  /// Ends the speech with at most so many frames of the pause.
  void Cut(FrameRange speech, int64_t padding, std::vector<AudioSegment>& segments);

  int sample_rate_;
  SegmenterOptions options_;
  ActivityDetector detector_;
  int shift_;    // samples
  Vector held_;  // the samples from the frame `first_held_` on
  int64_t first_held_ = 0;
  int64_t last_cut_ = 0;              // the frame at which the last segment ended
  int64_t frames_ = 0;                // that the detector has had
  std::optional<FrameRange> speech_;  // the active frames since the last cut
  bool is_voiced_ = false;
};

}  // namespace doppio

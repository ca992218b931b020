// The scores of a recording's speech, as one run of frames from which long pauses are left out.
//
// They are on a scale that is the same for every model: a frame's best pdf has 0, and its mean pdf
// -1. So the same costs and thresholds serve all.
#pragma once

#include <functional>
#include <vector>

#include "feat/audio-stream.h"
#include "nnet/inference.h"
#include "recogniser/model-features.h"
#include "recogniser/recogniser.h"

namespace doppio {

/// That of the filler, in every frame: below that of the right words, and above that of wrong ones.
inline constexpr float kFillerScore = -0.3F;

class SpeechScores {
 public:
  /// Keeps the features, and computes scores when they are needed. The filler's pdfs follow the
  /// network's, up to `pdfs`. The whole recording counts as one speaker.
  SpeechScores(const AudioInput& audio, const ModelFeatures& model, Inference& network, int pdfs,
               const RecogniserOptions& options);

  double duration() const { return duration_; }
  int frames() const { return first_frames_.back(); }
  double frame_seconds() const { return frame_seconds_; }
  /// Of each segment, and then frames().
  const std::vector<int>& first_frames() const { return first_frames_; }

  /// Gives `visit` the scores of these frames, a segment at a time.
  void Visit(int first, int end, const std::function<void(ConstMatrixView)>& visit);

  /// In seconds from the recording's start.
  double StartOf(int frame) const { return TimeOf(frame, SegmentOf(frame)); }
  double EndOf(int frame) const { return TimeOf(frame + 1, SegmentOf(frame)); }

 private:
  int SegmentOf(int frame) const;
  double TimeOf(int boundary, int segment) const;

  Inference& network_;
  int pdfs_;
  double frame_seconds_;
  double duration_;
  std::vector<int> first_frames_ = {0};
  std::vector<double> starts_;  // of each segment's first frame, in seconds
  std::vector<Matrix> features_;
  int scored_segment_ = -1;
  Matrix scores_;
};

}  // namespace doppio

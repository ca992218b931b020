// A recording's speech as one run of frames, from which long pauses are left out.
#pragma once

#include <functional>
#include <vector>

#include "feat/audio-stream.h"
#include "recogniser/model-features.h"
#include "recogniser/recogniser.h"

namespace doppio {

/// The features of all segments, before normalisation.
struct Speech {
  Speech(const AudioInput& audio, const ModelFeatures& model, const RecogniserOptions& options);

  double frame_seconds;
  double duration = 0;
  std::vector<double> centres;  // of each segment's first frame, in seconds
  std::vector<Matrix> features;
  DoubleMatrix stats;  // for CMVN
};

/// The frames that one model scores.
class SpeechFrames {
 public:
  /// `score` makes a row for every `step`-th frame of a segment's features. The speech must outlive
  /// this.
  SpeechFrames(const Speech& speech, int step, std::function<Matrix(Matrix features)> score);

  double duration() const { return speech_.duration; }
  int frames() const { return first_frames_.back(); }
  double frame_seconds() const { return frame_seconds_; }
  /// Of each segment, and then frames().
  const std::vector<int>& first_frames() const { return first_frames_; }

  /// Gives `visit` the scores of these frames, a segment at a time. Only the last segment's are
  /// kept.
  void Visit(int first, int end, const std::function<void(ConstMatrixView)>& visit);

  /// In seconds from the recording's start. A frame stands for the time around its centre.
  double StartOf(int frame) const { return TimeOf(frame, SegmentOf(frame)); }
  double EndOf(int frame) const { return TimeOf(frame + 1, SegmentOf(frame)); }
  /// The frames whose centres come before that time.
  int CountBefore(double seconds) const;

 private:
  int SegmentOf(int frame) const;
  double TimeOf(int boundary, int segment) const;

  const Speech& speech_;
  std::function<Matrix(Matrix)> score_;
  double frame_seconds_;
  std::vector<int> first_frames_ = {0};
  int scored_segment_ = -1;
  Matrix scores_;
};

}  // namespace doppio

#include "recogniser/align/speech-frames.h"

#include <algorithm>
#include <cmath>

#include "base/integers.h"
#include "feat/cmvn.h"
#include "recogniser/speech-finder.h"

namespace doppio {

Speech::Speech(const AudioInput& audio, const ModelFeatures& model,
               const RecogniserOptions& options)
    : frame_seconds(model.frame_seconds()),
      stats(EmptyCmvnStats(model.training_stats().cols() - 1)) {
  constexpr int kMostHours = 12;
  duration = ForEachSpeechSegment(audio, model, options, [&](const AudioSegment& segment) {
    Matrix own = model.Compute(segment.samples);
    if (own.empty()) return;
    AccumulateCmvnStats(own, /*weights=*/{}, stats);
    features.push_back(std::move(own));
    centres.push_back(1.0 * (segment.first_sample + model.framer().first_centre()) /
                      model.sample_rate());
    Require(centres.back() < kMostHours * 3600, "it is longer than {} hours; cut it into parts",
            kMostHours);
  });
}

SpeechFrames::SpeechFrames(const Speech& speech, int step, std::function<Matrix(Matrix)> score)
    : speech_(speech), score_(std::move(score)), frame_seconds_(speech.frame_seconds * step) {
  for (const Matrix& features : speech.features)
    first_frames_.push_back(frames() + CeilDiv(features.rows(), step));
}

int SpeechFrames::SegmentOf(int frame) const {
  return static_cast<int>(std::ranges::upper_bound(first_frames_, frame) - first_frames_.begin()) -
         1;
}

double SpeechFrames::TimeOf(int boundary, int segment) const {
  const double frames_from_centre = boundary - first_frames_[segment] - 0.5;
  return std::clamp(speech_.centres[segment] + frames_from_centre * frame_seconds_, 0.0,
                    duration());
}

int SpeechFrames::CountBefore(double seconds) const {
  const int64_t next = std::ranges::lower_bound(speech_.centres, seconds) - speech_.centres.begin();
  if (next == 0) return 0;
  const auto within =
      static_cast<int>(std::ceil((seconds - speech_.centres[next - 1]) / frame_seconds_));
  return std::min(first_frames_[next - 1] + within, first_frames_[next]);
}

void SpeechFrames::Visit(int first, int end, const std::function<void(ConstMatrixView)>& visit) {
  while (first < end) {
    const int segment = SegmentOf(first);
    if (segment != scored_segment_) scores_ = score_(speech_.features[segment]);
    scored_segment_ = segment;
    const int count = std::min(end, first_frames_[segment + 1]) - first;
    visit(scores_.view().RowRange(first - first_frames_[segment], count));
    first += count;
  }
}

}  // namespace doppio

#include "recogniser/align/speech-scores.h"

#include <algorithm>

#include "base/integers.h"
#include "feat/cmvn.h"
#include "recogniser/speech-finder.h"

namespace doppio {
namespace {

constexpr double kLongestRecording = 12 * 3600;  // seconds

Matrix OnCommonScale(const Matrix& scores, int pdfs) {
  constexpr float kRuledOut = 100;  // below the best
  constexpr float kLeastGap = 1e-3F;
  Matrix scaled(scores.rows(), std::max(pdfs, scores.cols()));
  for (int t = 0; t < scores.rows(); ++t) {
    const VectorView row = scaled.Row(t);
    const float best = std::ranges::max(scores.Row(t));
    float gaps = 0;
    for (int pdf = 0; pdf < scores.cols(); ++pdf)
      gaps -= row[pdf] = std::max(scores(t, pdf) - best, -kRuledOut);
    const float scale = 1 / std::max(gaps / scores.cols(), kLeastGap);
    for (float& score : row) score *= scale;
    std::ranges::fill(row.subspan(scores.cols()), kFillerScore);
  }
  return scaled;
}

}  // namespace

SpeechScores::SpeechScores(const AudioInput& audio, const ModelFeatures& model, Inference& network,
                           int pdfs, const RecogniserOptions& options)
    : network_(network),
      pdfs_(pdfs),
      frame_seconds_(model.frame_seconds() * network.frames_per_output()) {
  // A frame stands for the time around the middle of its window.
  const double first_start =
      1.0 * model.framer().first_centre() / model.sample_rate() - frame_seconds_ / 2;
  DoubleMatrix stats = EmptyCmvnStats(model.training_stats().cols() - 1);
  duration_ = ForEachSpeechSegment(audio, model, options, [&](const AudioSegment& segment) {
    Matrix features = model.Compute(segment.samples);
    if (features.empty()) return;
    AccumulateCmvnStats(features, /*weights=*/{}, stats);
    starts_.push_back(1.0 * segment.first_sample / model.sample_rate() + first_start);
    Require(starts_.back() < kLongestRecording, "it is longer than {} hours; cut it into parts",
            kLongestRecording / 3600);
    first_frames_.push_back(frames() + CeilDiv(features.rows(), network.frames_per_output()));
    features_.push_back(std::move(features));
  });
  SpeakerNormaliser speaker(model, options.prior_frames, std::move(stats));
  for (Matrix& features : features_) speaker.Apply(features);
}

int SpeechScores::SegmentOf(int frame) const {
  return static_cast<int>(std::ranges::upper_bound(first_frames_, frame) - first_frames_.begin()) -
         1;
}

double SpeechScores::TimeOf(int boundary, int segment) const {
  return std::clamp(starts_[segment] + (boundary - first_frames_[segment]) * frame_seconds_, 0.0,
                    duration_);
}

void SpeechScores::Visit(int first, int end, const std::function<void(ConstMatrixView)>& visit) {
  while (first < end) {
    const int segment = SegmentOf(first);
    if (segment != scored_segment_)
      scores_ = OnCommonScale(network_.Run(features_[segment]), pdfs_);
    scored_segment_ = segment;
    const int count = std::min(end, first_frames_[segment + 1]) - first;
    visit(scores_.view().RowRange(first - first_frames_[segment], count));
    first += count;
  }
}

}  // namespace doppio

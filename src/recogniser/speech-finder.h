// Brings one recording to a model's rate, and cuts it into segments of speech.
#pragma once

#include <functional>
#include <optional>

#include "feat/audio-stream.h"
#include "feat/resample.h"
#include "feat/segmenter.h"
#include "recogniser/model-features.h"
#include "recogniser/recogniser.h"

namespace doppio {

inline constexpr std::string_view kNarrowbandHelp =
    "Take audio that lacks the model's high frequencies, despite the errors";

class SpeechFinder {
 public:
  /// This and Accept() throw if the audio lacks frequencies that the model needs.
  SpeechFinder(const ModelFeatures& model, int sample_rate, const RecogniserOptions& options);

  /// As in Segmenter.
  std::vector<AudioSegment> Accept(ConstVectorView samples, bool are_last);
  ConstVectorView settled() const { return segmenter_.settled(); }

  /// Of the audio so far.
  double seconds() const { return 1.0 * samples_ / sample_rate_; }

 private:
  void RequireBandwidth(float hertz, std::string_view cause) const;

  const ModelFeatures& model_;
  int sample_rate_;
  bool checks_bandwidth_;  // until it has been seen
  std::optional<Resampler> resampler_;
  Segmenter segmenter_;
  int64_t samples_ = 0;
};

/// Gives each segment of a whole recording to `visit`, and returns the recording's seconds.
double ForEachSpeechSegment(const AudioInput& input, const ModelFeatures& model,
                            const RecogniserOptions& options,
                            const std::function<void(const AudioSegment&)>& visit);

}  // namespace doppio

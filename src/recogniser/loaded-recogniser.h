// What streaming and batches both need of a recogniser.
#pragma once

#include "feat/segmenter.h"
#include "nnet/inference.h"
#include "recogniser/model-features.h"
#include "recogniser/word-search.h"

namespace doppio {

// Rows of the profile, beside kSearchRow and the network's ops.
inline constexpr std::string_view kFindSpeechRow = "FindSpeech";
inline constexpr std::string_view kFeaturesRow = "ComputeFeatures";

/// The network of a folder, which gives the scores that a search needs.
Inference OpenNetwork(Device& device, const RecogniserFolder& folder);

struct LoadedRecogniser {
  LoadedRecogniser(Device& own_device, const RecogniserFolder& folder,
                   RecogniserOptions own_options);

  SpeakerNormaliser NewSpeaker() const {
    return {features.normalisation(), features.training_stats(), options.prior_frames,
            speaker_stats};
  }
  /// Ends a search of that audio.
  Segment SegmentOf(const AudioSegment& audio, BeamSearch& search) const;

  Device& device;
  RecogniserOptions options;
  ModelFeatures features;
  std::optional<DoubleMatrix> speaker_stats;
  Inference network;
  WordSearch words;
};

}  // namespace doppio

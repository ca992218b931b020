// The features that a model was trained on, and their normalisation.
#pragma once

#include <memory>
#include <optional>

#include "feat/fbank.h"
#include "recogniser/folder.h"

namespace doppio {

/// It never changes, so threads share one.
class ModelFeatures {
 public:
  explicit ModelFeatures(const RecogniserFolder& folder);

  int sample_rate() const { return static_cast<int>(options_.front_end.frame.sample_frequency); }
  const Framer& framer() const { return framer_; }
  double frame_seconds() const { return 1.0 * framer_.shift() / sample_rate(); }
  /// Whether a frame's normalised features depend on no later samples than its own.
  bool can_stream() const;
  /// Up to where the audio of training had any sound, in Hz; 0 if that is not known.
  float bandwidth() const { return bandwidth_; }

  Normalisation normalisation() const { return normalisation_; }
  /// CMVN statistics. Those of a model from Kaldi may be of no frames.
  bool has_training_stats() const;
  const DoubleMatrix& training_stats() const { return training_stats_; }

  /// Before normalisation, and from `first_frame` on.
  Matrix Compute(ConstVectorView samples, int first_frame = 0) const;

 private:
  FbankOptions options_;
  float vtln_warp_ = 1;
  Framer framer_;
  Normalisation normalisation_;
  DoubleMatrix training_stats_;
  float bandwidth_ = 0;
};

/// Gives one speaker's features zero mean, and perhaps unit variance, as the model needs it.
class SpeakerNormaliser {
 public:
  /// A few seconds are too little for statistics, so those of training count as `prior_frames`.
  /// Without `known` statistics, it takes those of the last minute or so of what it is given.
  SpeakerNormaliser(Normalisation kind, const DoubleMatrix& training, int prior_frames,
                    std::optional<DoubleMatrix> known);

  void Apply(Matrix& features);

 private:
  Normalisation kind_;
  DoubleMatrix prior_;
  bool is_known_;
  DoubleMatrix stats_;
};

}  // namespace doppio

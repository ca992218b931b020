#include "recogniser/model-features.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "feat/bandwidth.h"
#include "feat/cmvn.h"
#include "feat/extract-features.h"
#include "io/codec.h"

namespace doppio {
namespace {

double FramesIn(const DoubleMatrix& stats) { return stats(0, stats.cols() - 1); }

}  // namespace

ModelFeatures::ModelFeatures(const RecogniserFolder& folder)
    : framer_(FrameOptions()),
      normalisation_(folder.normalisation()),
      training_stats_(ReadObject<DoubleMatrix>(folder.File("train.cmvn"))) {
  ExtractOptions extraction;
  folder.ReadConfig("fbank.conf", options_, extraction);
  Require(!extraction.subtract_mean && extraction.vtln_map.empty() && extraction.speed == 1,
          "{} has --subtract-mean, --vtln-map or --speed, which a recogniser can't follow",
          folder.File("fbank.conf"));
  vtln_warp_ = extraction.vtln_warp;
  framer_ = Framer(options_.front_end.frame);
  Require(training_stats_.rows() == 2 && training_stats_.cols() == Fbank(options_).dim() + 1,
          "{} does not fit fbank.conf", folder.File("train.cmvn"));
  if (extraction.allow_upsample) return;
  const MelOptions& mel = options_.front_end.mel;
  bandwidth_ = static_cast<float>(MelCorners(mel, sample_rate()).back());
  // A model that is wrongly taken for a narrow one only refuses less, so a low cliff will do.
  constexpr float kLeastCliff = 14;  // dB
  if (has_training_stats() && options_.use_log_fbank && options_.use_power && !options_.use_energy)
    bandwidth_ =
        FindBandwidth(ComputeMoments(training_stats_).mean, mel, sample_rate(), kLeastCliff);
}

bool ModelFeatures::has_training_stats() const { return FramesIn(training_stats_) > 0; }

bool ModelFeatures::can_stream() const {
  return normalisation_ == Normalisation::kFixed && options_.front_end.frame.snip_edges;
}

Matrix ModelFeatures::Compute(ConstVectorView samples, int first_frame) const {
  return Fbank(options_).Compute({.samples = samples, .vtln_warp = vtln_warp_}, first_frame);
}

SpeakerNormaliser::SpeakerNormaliser(Normalisation kind, const DoubleMatrix& training,
                                     int prior_frames, std::optional<DoubleMatrix> known)
    : kind_(kind),
      prior_(training),
      is_known_(known.has_value()),
      stats_(std::move(known).value_or(EmptyCmvnStats(training.cols() - 1))) {
  constexpr int kUsualPriorFrames = 300;
  Require(prior_frames >= -1, "--prior-frames can't be negative");
  if (prior_frames == -1) prior_frames = kUsualPriorFrames;
  Require(stats_.rows() == 2 && stats_.cols() == training.cols(),
          "--speaker-stats are not of this recogniser's features");
  for (double& sum : prior_.values()) sum *= prior_frames / std::max(FramesIn(training), 1.0);
}

void SpeakerNormaliser::Apply(Matrix& features) {
  constexpr double kMemory = 6000;  // frames; a long recording has many speakers
  if (kind_ == Normalisation::kFixed || features.empty()) return;
  if (!is_known_) {
    const double kept = kMemory / std::max(FramesIn(stats_), kMemory);
    for (double& sum : stats_.values()) sum *= kept;
    AccumulateCmvnStats(features, /*weights=*/{}, stats_);
  }
  DoubleMatrix stats = stats_;
  std::ranges::transform(stats.values(), prior_.values(), stats.values().begin(), std::plus());
  CmvnTransform(stats, {.norm_vars = kind_ == Normalisation::kSpeaker}).Apply(features);
}

}  // namespace doppio

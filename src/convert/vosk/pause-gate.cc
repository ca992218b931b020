#include "convert/vosk/pause-gate.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "hmm/hmm-set.h"

namespace doppio {
namespace {

using Value = Nnet3Value;

constexpr int kBands = 4;
constexpr float kRiseDb = 6;
// Times are in frames. In all, the gate looks 22 ahead, like the recipes' smallest TDNN-F.
constexpr std::array kSmoothed = {-3, -2, -1, 0, 1};  // with fewer, steady noise would open it
// The rest are multiples of Vosk's subsampling, so that no other frame is computed.
constexpr int kStep = 3;
// Near lags catch a syllable, and far ones a sound that is held.
constexpr std::array kLags = {-144, -96, -48, -24, -12, -6, 6, 12};
constexpr int kOpenBefore = 9;         // each active frame
constexpr int kOpenAfter = 21;         // longer, since words fade
constexpr float kSpeechInPause = -10;  // log likelihood; more than a word can gain in a frame

Matrix Filled(int rows, int cols, float value) {
  return {rows, cols, Vector(size_t(rows) * cols, value)};
}

/// A column for each band, in dB. It is the mean of its bins over kSmoothed.
Value Levels(Nnet3Builder& builder, const Value& features, float units_per_db) {
  const int bands = std::min(kBands, features.dim);
  Matrix means(bands, features.dim);
  for (int band = 0; band < bands; ++band) {
    const int first = band * features.dim / bands;
    const int bins = (band + 1) * features.dim / bands - first;
    std::ranges::fill(means.Row(band).subspan(first, bins),
                      1 / (kSmoothed.size() * bins * units_per_db));
  }
  const Value share = builder.Affine(features, std::move(means), Vector(bands));
  Nnet3Builder::Values shares;
  for (const int t : kSmoothed) shares.push_back(share.Offset(t));
  return builder.Sum(shares);
}

/// One column: the sum, over bands and lags, of max(0, level - level at the lag - kRiseDb).
Value Activity(Nnet3Builder& builder, const Value& levels) {
  Nnet3Builder::Values times = {levels};
  for (const int lag : kLags) times.push_back(levels.Offset(lag));
  const int pairs = std::ssize(kLags) * levels.dim;
  Matrix differences(pairs, levels.dim + pairs);
  for (int pair = 0; pair < pairs; ++pair) {
    differences(pair, pair % levels.dim) = 1;
    differences(pair, levels.dim + pair) = -1;
  }
  const Value rises =
      builder.Affine(builder.Append(times), std::move(differences), Vector(pairs, -kRiseDb));
  return builder.Affine(builder.Nonlinear("RectifiedLinear", rises), Filled(1, pairs, 1), {0});
}

/// One column: 1 far from any activity, and 0 once the activity nearby adds up to 1 dB.
Value Pause(Nnet3Builder& builder, const Value& activity) {
  Nnet3Builder::Values nearby;
  for (int t = -kOpenAfter; t <= kOpenBefore; t += kStep) nearby.push_back(activity.Offset(t));
  const Value all = builder.Append(nearby);
  return builder.Nonlinear("RectifiedLinear", builder.Affine(all, Filled(1, all.dim, -1), {1}));
}

}  // namespace

PauseGate::PauseGate(const FbankOptions& fbank, const TransitionModel& transitions, Vector priors)
    : units_per_db_(std::numbers::ln10_v<float> / (fbank.use_power ? 10 : 20)),
      priors_(std::move(priors)) {
  constexpr int kKaldisSilence = kSilence + 1;
  // Only the loops. If silence could start again for free, Vosk's lattice would hold every way to
  // divide a pause, and take ten times as long.
  for (const TransitionModel::Tuple& tuple : transitions.tuples()) {
    if (tuple.phone == kKaldisSilence) silence_pdfs_.insert(tuple.loop_pdf);
  }
}

Matrix PauseGate::ScoresInPause(int pdfs) const {
  Matrix scores(pdfs, 1);
  for (int pdf = 0; pdf < pdfs; ++pdf) {
    scores(pdf, 0) = silence_pdfs_.contains(pdf) ? 0 : kSpeechInPause;
    if (pdf < std::ssize(priors_)) scores(pdf, 0) += std::log(priors_[pdf]);
  }
  return scores;
}

Value PauseGate::Apply(Nnet3Builder& builder, const Value& features, const Value& scores) const {
  builder.SetScope("pause-gate");
  const Value pause = Pause(builder, Activity(builder, Levels(builder, features, units_per_db_)));
  const int pdfs = scores.dim;
  const Value open = builder.Affine(pause, Filled(pdfs, 1, -1), Vector(pdfs, 1));
  return builder.Sum(
      {builder.Product(scores, open), builder.Affine(pause, ScoresInPause(pdfs), Vector(pdfs))});
}

}  // namespace doppio

#include "train/data/utterance-sample.h"

#include <algorithm>

namespace doppio {
namespace {

constexpr size_t kMostUtterances = 32;
constexpr int kMostFrames = 200;  // of one utterance
constexpr size_t kScoredFrames = 800;

/// Targets of sequences may have no times, so those utterances stay whole.
Utterance StartOf(Utterance utterance) {
  if (!utterance.ranges.empty() || utterance.frames <= kMostFrames) return utterance;
  utterance.frames = kMostFrames;
  utterance.rows = std::min(utterance.rows, kMostFrames * utterance.row_step);
  utterance.features =
      std::make_shared<Matrix>(utterance.features->view().RowRange(0, utterance.rows));
  return utterance;
}

}  // namespace

void UtteranceSample::Offer(const Utterance& utterance) {
  if (offered_++ % distance_ != 0) return;
  if (kept_.size() == kMostUtterances) {
    for (size_t i = 1; i < kMostUtterances / 2; ++i) kept_[i] = std::move(kept_[2 * i]);
    kept_.resize(kMostUtterances / 2);
    distance_ *= 2;
  }
  kept_.push_back(StartOf(utterance));
}

UtteranceSample::Source::Source(const UtteranceSample& sample, bool takes_all) {
  const std::vector<Utterance>& kept = sample.kept_;
  size_t frames = 0;
  for (const Utterance& utterance : kept) frames += std::min(utterance.frames, kMostFrames);
  const size_t count =
      takes_all ? kept.size() : kept.size() * kScoredFrames / std::max(frames, kScoredFrames);
  for (size_t i = 0; i < count; ++i)
    chosen_.push_back(kept[(2 * i + 1) * kept.size() / (2 * count)]);
}

std::optional<Utterance> UtteranceSample::Source::Next() {
  if (next_ == chosen_.size()) return std::nullopt;
  return chosen_[next_++];
}

}  // namespace doppio

#include "train/data/utterance-reader.h"

#include <algorithm>
#include <utility>

#include "base/integers.h"

namespace doppio {
namespace {

Posterior EmptyFrames(int frames) {
  Posterior posterior;
  for (int t = 0; t < frames; ++t) posterior.EndFrame();
  return posterior;
}

}  // namespace

UtteranceReader::UtteranceReader(const DataSet& data, const ReaderOptions& options,
                                 const DataLimits& limits, int threads, const Sampling& sampling,
                                 FeatureCache* cache)
    : options_(options),
      limits_(limits),
      sampling_(sampling),
      random_(sampling.seed),
      features_(data.features, limits.check_features, threads, sampling.share, cache) {
  if (!data.targets.empty()) targets_name_ = targets_.emplace(data.targets).name();
  if (!data.frame_weights.empty()) frame_weights_.emplace(data.frame_weights);
  if (!data.utt_weights.empty()) utt_weights_.emplace(data.utt_weights);
  if (!data.lattices.empty()) lattices_.emplace(data.lattices);
  utterances_ = std::make_unique<ReadAhead<Utterance>>([this] { return ReadUtterance(); },
                                                       &Utterance::frames);
}

std::optional<Utterance> UtteranceReader::Next() {
  std::optional<Utterance> utterance = utterances_->Take();
  if (utterance) {
    progress_ = utterance->progress;
    digest_ = utterance->digest;
    if (watcher_) watcher_(*utterance);
  }
  return utterance;
}

std::optional<Utterance> UtteranceReader::ReadUtterance() {
  while (std::optional<Entry> entry = NextEntry()) {
    if (std::optional<Utterance> utterance = Join(std::move(*entry))) return utterance;
  }
  Finish();
  return std::nullopt;
}

void UtteranceReader::Cancel() {
  features_.Cancel();
  if (targets_) targets_->Cancel();
  if (frame_weights_) frame_weights_->Cancel();
  if (utt_weights_) utt_weights_->Cancel();
  if (lattices_) lattices_->Cancel();
}

std::optional<Targets> UtteranceReader::ReadTargets(const FeatureStream::Entry& features) {
  if (targets_) return targets_->Take(features.key);
  return Targets(EmptyFrames(features.features->rows()));
}

// Targets that may be either form wait until an entry shows which form the table holds.
std::optional<UtteranceReader::Entry> UtteranceReader::NextEntry() {
  const auto must_wait = [&](const Entry& entry) {
    return limits_.has_frame_targets() && entry.targets && form_ == Targets::Form::kEither;
  };
  while (!features_ended_ && (waiting_.empty() || must_wait(waiting_.front()))) {
    std::optional<FeatureStream::Entry> features = features_.Next();
    features_ended_ = !features;
    if (!features) break;
    std::optional<Targets> targets = ReadTargets(*features);
    if (targets && targets->form() != Targets::Form::kEither) form_ = targets->form();
    waiting_.push_back({std::move(*features), std::move(targets)});
  }
  if (waiting_.empty()) return std::nullopt;
  Entry entry = std::move(waiting_.front());
  waiting_.pop_front();
  if (entry.targets && entry.targets->form() == Targets::Form::kEither &&
      form_ == Targets::Form::kPosterior) {
    entry.targets = Targets(EmptyFrames(entry.targets->ToPosterior().frames()));
  }
  return entry;
}

std::string UtteranceReader::AddLattice(const std::string& key, Posterior& alignment) {
  if (!lattices_) return "";
  const std::optional<Lattice> lattice = lattices_->Take(key);
  if (!lattice || lattice->empty()) return "it has no lattice";
  if (const int frames = lattice->CountFrames(); frames != alignment.frames())
    return fmt::format("its lattice has {} frames, but its alignment has {}", frames,
                       alignment.frames());
  alignment = InContext(UtterancePlace(lattices_->name(), key), [&] {
    return limits_.objective->main_criterion().WithLattice(key, alignment, *lattice);
  });
  return "";
}

std::optional<Utterance> UtteranceReader::Join(Entry entry) {
  const std::string& key = entry.key;
  const int rows = entry.features->rows();
  const bool is_from_posteriors =
      entry.targets && entry.targets->form() == Targets::Form::kPosterior;
  Posterior targets = entry.targets ? std::move(*entry.targets).ToPosterior() : Posterior();
  const std::string lattice_fault = entry.targets ? AddLattice(key, targets) : "";
  if (!lattice_fault.empty()) entry.targets.reset();
  std::optional<Vector> weights = rows > 0 && entry.targets ? ReadWeights(key, rows) : std::nullopt;
  const Candidate candidate{rows, entry.targets ? &targets : nullptr, is_from_posteriors,
                            weights ? &*weights : nullptr, frame_weights_.has_value()};
  const Fit fit = InContext(UtterancePlace(targets_name_, key),
                            [&] { return FitOf(candidate, options_, limits_, sampling_.factor); });
  tally_.Count(fit.outcome, key, fit.detail + lattice_fault);
  if (fit.rows == 0 || !weights) return std::nullopt;

  digest_ahead_.AddKey(key);
  if (sampling_.digests) digest_ahead_.AddValues(*entry.features, targets, *weights);
  const OutputFrames outputs{
      .first = sampling_.is_random ? static_cast<int>(random_() % sampling_.factor) : 0,
      .step = sampling_.factor,
      .count = CeilDiv(fit.rows, sampling_.factor)};
  PackedTargets packed = limits_.objective->main_criterion().Pack(std::move(targets), outputs);
  return Utterance{.frames = outputs.count,
                   .rows = fit.rows,
                   .first_row = outputs.first,
                   .row_step = outputs.step,
                   .features = std::move(entry.features),
                   .targets = std::move(packed.entries),
                   .ranges = std::move(packed.ranges),
                   .weights = std::move(*weights),
                   .random = random_(),
                   .progress = entry.progress,
                   .digest = digest_ahead_};
}

std::optional<Vector> UtteranceReader::ReadWeights(const std::string& key, int frames) {
  std::optional<Vector> weights = frame_weights_ ? frame_weights_->Take(key) : Vector(frames, 1);
  if (!weights) return std::nullopt;
  if (frame_weights_)
    InContext(UtterancePlace(frame_weights_->name(), key), [&] { CheckWeights(*weights); });
  if (utt_weights_) {
    const std::optional<float> weight = utt_weights_->Take(key);
    if (!weight) return std::nullopt;
    InContext(UtterancePlace(utt_weights_->name(), key), [&] { CheckWeights({&*weight, 1}); });
    for (float& frame_weight : *weights) frame_weight *= *weight;
  }
  return weights;
}

void UtteranceReader::Finish() {
  if (targets_) targets_->Close();
  if (frame_weights_) frame_weights_->Close();
  if (utt_weights_) utt_weights_->Close();
  if (lattices_) lattices_->Close();
  if (sampling_.share.count == 1) Check(tally_);
}

void UtteranceReader::Check(const UtteranceTally& tally) const {
  InContext(fmt::format("{} with {}", features_.name(), targets_name_),
            [&] { tally.Check(options_.max_skipped, options_.counts_every_skip); });
}

}  // namespace doppio

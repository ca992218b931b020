#include "train/utterance-reader.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/integers.h"
#include "cumatrix/ops/ctc.h"

namespace doppio {
namespace {

using Outcome = UtteranceTally::Outcome;

void CheckTargets(const Posterior& targets, int frames, const DataLimits& limits) {
  for (int t = 0; t < frames; ++t) {
    for (const auto& [id, weight] : targets.Frame(t)) {
      Require(id >= 0 && id < limits.classes,
              "frame {} has the label {}, but the model has {} outputs, counted from 0{}", t, id,
              limits.classes,
              id > 0 ? ". If these are transition-ids, convert them with ali-to-pdf" : "");
      Require(std::isfinite(weight) && (weight >= 0 || !limits.targets_are_probabilities),
              "frame {} has the value {} for label {}", t, weight, id);
    }
  }
}

/// Returns the frames that they need: one each, and a blank between two that are equal.
int CheckLabels(const Targets& targets, const DataLimits& limits) {
  Require(targets.form != Targets::Form::kPosterior,
          "CTC takes a list of labels for each utterance, and no posteriors");
  int frames = 0;
  int last = kBlank;
  for (const auto& [id, weight] : targets.posterior.entries()) {
    Require(id > kBlank && id < limits.classes,
            "there is the label {}, but CTC's go from 1 to {} for this model, and 0 is the blank{}",
            id, limits.classes - 1, id == kBlank ? ". Is this an alignment?" : "");
    frames += std::exchange(last, id) == id ? 2 : 1;
  }
  return frames;
}

/// Where a frame repeats an id the last value counts, as in Kaldi.
Posterior WithDistinctIds(Posterior targets) {
  int t = 0;
  while (t < targets.frames() && targets.Frame(t).size() <= 1) ++t;
  if (t == targets.frames()) return targets;

  Posterior distinct;
  std::vector<PosteriorEntry> frame;
  for (t = 0; t < targets.frames(); ++t) {
    frame.assign(targets.Frame(t).begin(), targets.Frame(t).end());
    std::ranges::stable_sort(frame, {}, &PosteriorEntry::id);
    for (size_t i = 0; i < frame.size(); ++i) {
      if (i + 1 == frame.size() || frame[i + 1].id != frame[i].id) distinct.Add(frame[i]);
    }
    distinct.EndFrame();
  }
  return distinct;
}

Posterior EmptyFrames(int frames) {
  Posterior posterior;
  for (int t = 0; t < frames; ++t) posterior.EndFrame();
  return posterior;
}

void CheckWeights(const std::string& table, const std::string& key, ConstVectorView weights) {
  const auto bad =
      std::ranges::find_if(weights, [](float w) { return !std::isfinite(w) || w < 0; });
  if (bad == weights.end()) return;
  Fail("{}: weight {} is {}, but must be finite and not negative", UtterancePlace(table, key),
       bad - weights.begin(), *bad);
}

}  // namespace

void DataSet::RequireRereadable() const {
  for (const std::string& table : {features, targets, frame_weights, utt_weights}) {
    Require(table.empty() || CanReadTableTwice(table),
            "{} can be read only once, but each iteration needs it. Give a file, or a command as "
            "in 'ark:command |'",
            table);
  }
}

void ReaderOptions::Register(CommandLine& command_line) {
  command_line.Add("length-tolerance", &length_tolerance,
                   "Features and targets whose lengths differ by less are cut to the shorter");
  command_line.Add("max-frames", &max_frames,
                   "Longer utterances are skipped. It also limits a batch of whole utterances");
  command_line.Add("max-skipped", &max_skipped,
                   "Fail if a larger share of the utterances lacks targets or weights, or differs "
                   "from them in length");
}

UtteranceReader::UtteranceReader(const DataSet& data, const ReaderOptions& options,
                                 const DataLimits& limits, int threads, const Sampling& sampling)
    : options_(options),
      limits_(limits),
      sampling_(sampling),
      random_(sampling.seed),
      features_(data.features, limits.check_features, threads) {
  if (!data.targets.empty()) targets_name_ = targets_.emplace(data.targets).name();
  if (!data.frame_weights.empty()) frame_weights_.emplace(data.frame_weights);
  if (!data.utt_weights.empty()) utt_weights_.emplace(data.utt_weights);
  utterances_ = std::make_unique<ReadAhead<Utterance>>([this] { return ReadUtterance(); },
                                                       &Utterance::frames);
}

std::optional<Utterance> UtteranceReader::Next() {
  std::optional<Utterance> utterance = utterances_->Take();
  if (utterance) progress_ = utterance->progress;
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
}

std::optional<Targets> UtteranceReader::ReadTargets(const FeatureStream::Entry& features) {
  if (targets_) return targets_->Take(features.key);
  return Targets{Targets::Form::kPosterior, EmptyFrames(features.features.rows())};
}

// Targets that may be either form wait until an entry shows which form the table holds.
std::optional<UtteranceReader::Entry> UtteranceReader::NextEntry() {
  const auto must_wait = [&](const Entry& entry) {
    return !limits_.targets_are_labels && entry.targets && form_ == Targets::Form::kEither;
  };
  while (!features_ended_ && (waiting_.empty() || must_wait(waiting_.front()))) {
    std::optional<FeatureStream::Entry> features = features_.Next();
    features_ended_ = !features;
    if (!features) break;
    std::optional<Targets> targets = ReadTargets(*features);
    if (targets && targets->form != Targets::Form::kEither) form_ = targets->form;
    waiting_.push_back({std::move(*features), std::move(targets)});
  }
  if (waiting_.empty()) return std::nullopt;
  Entry entry = std::move(waiting_.front());
  waiting_.pop_front();
  if (entry.targets && entry.targets->form == Targets::Form::kEither &&
      form_ == Targets::Form::kPosterior) {
    entry.targets->posterior = EmptyFrames(entry.targets->posterior.frames());
  }
  return entry;
}

std::optional<Utterance> UtteranceReader::Join(Entry entry) {
  const std::string& key = entry.key;
  const auto skip = [&](Outcome outcome, const std::string& detail = "") {
    tally_.Count(outcome, key, detail);
    return std::nullopt;
  };
  const int rows = entry.features.rows();
  if (rows == 0) return skip(Outcome::kEmpty);
  if (!entry.targets) return skip(Outcome::kWithoutTargets);
  std::optional<Vector> weights = ReadWeights(key, rows);
  if (!weights) return skip(Outcome::kWithoutWeights);
  if (rows > options_.max_frames) return skip(Outcome::kTooLong, fmt::format("{} frames", rows));

  Posterior& targets = entry.targets->posterior;
  const bool has_labels = limits_.targets_are_labels;
  const auto [used, longest] =
      std::minmax({rows, has_labels ? rows : targets.frames(), int(weights->size())});
  if (longest > used && (longest - used >= options_.length_tolerance || used == 0)) {
    return skip(Outcome::kOtherLength,
                fmt::format("{} frames, {} targets{}", rows, targets.frames(),
                            frame_weights_ ? fmt::format(", {} weights", weights->size()) : ""));
  }
  const int frames = CeilDiv(used, sampling_.factor);
  const std::string place = UtterancePlace(targets_name_, key);
  if (has_labels) {
    const int needed = InContext(place, [&] { return CheckLabels(*entry.targets, limits_); });
    if (needed > frames) {
      return skip(Outcome::kOtherLength,
                  fmt::format("its labels need {} frames, but the model gets {}", needed, frames));
    }
  } else {
    InContext(place, [&, count = used] { CheckTargets(targets, count, limits_); });
  }
  tally_.Count(longest > used ? Outcome::kTrimmed : Outcome::kWhole, key);
  return Utterance{
      .frames = frames,
      .rows = used,
      .first_row = sampling_.is_random ? static_cast<int>(random_() % sampling_.factor) : 0,
      .row_step = sampling_.factor,
      .features = std::make_shared<Matrix>(std::move(entry.features)),
      .targets = WithDistinctIds(std::move(targets)),
      .has_labels = has_labels,
      .weights = std::move(*weights),
      .random = random_(),
      .progress = entry.progress};
}

std::optional<Vector> UtteranceReader::ReadWeights(const std::string& key, int frames) {
  std::optional<Vector> weights = frame_weights_ ? frame_weights_->Take(key) : Vector(frames, 1);
  if (!weights) return std::nullopt;
  if (frame_weights_) CheckWeights(frame_weights_->name(), key, *weights);
  if (utt_weights_) {
    const std::optional<float> weight = utt_weights_->Take(key);
    if (!weight) return std::nullopt;
    CheckWeights(utt_weights_->name(), key, {&*weight, 1});
    for (float& frame_weight : *weights) frame_weight *= *weight;
  }
  return weights;
}

void UtteranceReader::Finish() {
  if (targets_) targets_->Close();
  if (frame_weights_) frame_weights_->Close();
  if (utt_weights_) utt_weights_->Close();
  InContext(fmt::format("{} with {}", features_.name(), targets_name_),
            [&] { tally_.Check(options_.max_skipped); });
}

}  // namespace doppio

#include "train/data/data-set.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/integers.h"
#include "cumatrix/ops/ctc.h"
#include "io/table-reader.h"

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
int CheckLabels(const Candidate& candidate, const DataLimits& limits) {
  Require(!candidate.is_from_posteriors,
          "CTC takes a list of labels for each utterance, and no posteriors");
  int frames = 0;
  int last = kBlank;
  for (const auto& [id, weight] : candidate.targets->entries()) {
    Require(id > kBlank && id < limits.classes,
            "there is the label {}, but CTC's go from 1 to {} for this model, and 0 is the blank{}",
            id, limits.classes - 1, id == kBlank ? ". Is this an alignment?" : "");
    frames += std::exchange(last, id) == id ? 2 : 1;
  }
  return frames;
}

}  // namespace

void DataSet::RequireRereadable(std::string_view reader) const {
  for (const std::string& table : {features, targets, frame_weights, utt_weights}) {
    Require(table.empty() || CanReadTableTwice(table),
            "{} can be read only once, but each {} needs it. Give a file, or a command as "
            "in 'ark:command |'",
            table, reader);
  }
}

void RequireTables(const std::string& features, const std::string& targets,
                   const std::string& model) {
  Require(!targets.empty(), "the second argument, the table of targets, is empty");
  Require(!IsTableSpecifier(model) || (IsTableSpecifier(features) && IsTableSpecifier(targets)),
          "the arguments seem to be swapped; their order is <features> <targets> <model>");
}

DataLimits DataLimits::Of(const Nnet& transform, const Nnet& nnet, const Objective& objective) {
  return {.check_features = FeatureCheck(transform, nnet),
          .classes = nnet.output_dim(),
          .targets_are_probabilities = objective.Is(LossKind::kXent),
          .targets_are_labels = objective.Is(LossKind::kCtc)};
}

Fit FitOf(const Candidate& candidate, const ReaderOptions& options, const DataLimits& limits,
          int factor) {
  const int rows = candidate.rows;
  if (rows == 0) return {Outcome::kEmpty};
  if (candidate.targets == nullptr) return {Outcome::kWithoutTargets};
  if (candidate.weights == nullptr) return {Outcome::kWithoutWeights};
  if (rows > options.max_frames) return {Outcome::kTooLong, fmt::format("{} frames", rows)};

  const int targets = candidate.targets->frames();
  const auto weights = static_cast<int>(candidate.weights->size());
  const auto [used, longest] =
      std::minmax({rows, limits.targets_are_labels ? rows : targets, weights});
  if (longest > used && (longest - used >= options.length_tolerance || used == 0)) {
    return {Outcome::kOtherLength,
            fmt::format("{} frames, {} targets{}", rows, targets,
                        candidate.has_frame_weights ? fmt::format(", {} weights", weights) : "")};
  }
  if (!limits.targets_are_labels) {
    CheckTargets(*candidate.targets, used, limits);
  } else if (const int needed = CheckLabels(candidate, limits); needed > CeilDiv(used, factor)) {
    return {Outcome::kOtherLength, fmt::format("its labels need {} frames, but the model gets {}",
                                               needed, CeilDiv(used, factor))};
  }
  return {longest > used ? Outcome::kTrimmed : Outcome::kWhole, "", used};
}

void CheckWeights(ConstVectorView weights) {
  const auto bad =
      std::ranges::find_if(weights, [](float w) { return !std::isfinite(w) || w < 0; });
  if (bad == weights.end()) return;
  Fail("weight {} is {}, but must be finite and not negative", bad - weights.begin(), *bad);
}

}  // namespace doppio

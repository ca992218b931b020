#include "train/data/data-set.h"

#include <algorithm>
#include <cmath>

#include "base/integers.h"
#include "io/table-reader.h"

namespace doppio {
namespace {

using Outcome = UtteranceTally::Outcome;

}  // namespace

void DataSet::RequireRereadable(std::string_view reader) const {
  for (const std::string& table : {features, targets, frame_weights, utt_weights, lattices}) {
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

Fit FitOf(const Candidate& candidate, const ReaderOptions& options, const DataLimits& limits,
          int factor) {
  const int rows = candidate.rows;
  if (rows == 0) return {Outcome::kEmpty};
  if (candidate.targets == nullptr) return {Outcome::kWithoutTargets};
  if (candidate.weights == nullptr) return {Outcome::kWithoutWeights};
  if (rows > options.max_frames) return {Outcome::kTooLong, fmt::format("{} frames", rows)};

  const int targets =
      limits.objective->main_criterion().CountFrames(*candidate.targets).value_or(rows);
  const auto weights = static_cast<int>(candidate.weights->size());
  const auto [used, longest] = std::minmax({rows, targets, weights});
  if (longest > used && (longest - used >= options.length_tolerance || used == 0)) {
    return {Outcome::kOtherLength,
            fmt::format("{} frames, {} targets{}", rows, targets,
                        candidate.has_frame_weights ? fmt::format(", {} weights", weights) : "")};
  }
  const int needed =
      limits.objective->CheckTargets(*candidate.targets, candidate.is_from_posteriors, used);
  if (needed > CeilDiv(used, factor)) {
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

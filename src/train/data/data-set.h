// Which data a trainer reads, and what it asks of each utterance.
#pragma once

#include <string>

#include "criterion/objective.h"
#include "matrix/posterior.h"
#include "nnet/input/feature-transform.h"
#include "train/data/utterance-tally.h"

namespace doppio {

/// Five rspecifiers, of which only `features` is required.
struct DataSet {
  std::string features;
  std::string targets;
  std::string frame_weights;
  std::string utt_weights;
  std::string lattices;  // for MMI and MPE, whose targets are alignments

  /// Throws if one of them can be read only once. `reader` is "iteration" or "rank".
  void RequireRereadable(std::string_view reader = "iteration") const;
};

/// Throws if a trainer's first three arguments are in another order.
void RequireTables(const std::string& features, const std::string& targets,
                   const std::string& model);

/// Every `count`-th utterance, from number `first` on.
struct DataShare {
  int first = 0;
  int count = 1;
};

struct ReaderOptions {
  int length_tolerance = 5;
  int max_frames = 360000;
  float max_skipped = 0.1F;
  bool counts_every_skip = true;  // or only those that don't match their targets
};

/// What the model and its loss can take.
struct DataLimits {
  FeatureCheck check_features;
  const Objective* objective;

  bool has_frame_targets() const { return objective->has_frame_targets(); }
};

/// What the tables have for one key.
struct Candidate {
  int rows;                  // of the features
  const Posterior* targets;  // null if there are none
  bool is_from_posteriors;
  const Vector* weights;  // null if there are none
  bool has_frame_weights;
};

struct Fit {
  UtteranceTally::Outcome outcome;
  std::string detail;
  int rows = 0;  // that are used
};

/// Whether an utterance can be used, if the model gets one in `factor` of its frames. Throws if its
/// targets are wrong for the model.
Fit FitOf(const Candidate& candidate, const ReaderOptions& options, const DataLimits& limits,
          int factor);

/// Throws unless all are finite and not negative.
void CheckWeights(ConstVectorView weights);

}  // namespace doppio

// Finds all that is wrong with a data set, where a trainer would stop at the first.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "train/data/data-set.h"

namespace doppio {

struct Findings {
  int64_t problems = 0;    // that would stop a trainer, or lose an utterance
  int64_t notes = 0;       // such as a trimmed utterance
  int64_t utterances = 0;  // these two are of what is usable
  int64_t frames = 0;
};

/// Passes `print` a line for each problem and note. All tables but the features are held in memory.
Findings CheckData(const DataSet& data, const ReaderOptions& options, const DataLimits& limits,
                   int subsampling_factor, const std::function<void(const std::string&)>& print);

}  // namespace doppio

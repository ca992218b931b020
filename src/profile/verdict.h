// Public header. What limits a run, and what to try.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "profile/report.h"

namespace doppio {

/// Internal. The RunFacts::batch_flag of whole utterances, by which a verdict knows them.
inline constexpr std::string_view kWholeUtteranceFlags = "--num-streams and --max-frames";

struct Finding {
  std::string_view cause;  // one of the words that docs/reference/profile.md lists
  std::string sentence;
};

/// At most three, the costliest first. What bounds the ops comes last, and only with peaks.
std::vector<Finding> Verdict(const Report& report);

}  // namespace doppio

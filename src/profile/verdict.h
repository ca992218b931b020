// Public header. What limits a run, and what to try.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "profile/report.h"

namespace doppio {

struct Finding {
  std::string_view cause;  // one of the words that docs/reference/profile.md lists
  std::string sentence;
};

/// At most three, the costliest first. What bounds the ops comes last, and only with peaks.
std::vector<Finding> Verdict(const Report& report);

}  // namespace doppio

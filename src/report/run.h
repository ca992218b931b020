// The profiles that one --profile-json file holds.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "profile/report.h"

namespace doppio {

struct Run {
  std::string name;
  std::vector<Report> reports;  // at least one
  Report total;                 // all of them added up, with the last one's peaks and losses
};

/// Errors name the file and the line.
Run ReadRun(std::string_view rxfilename);

}  // namespace doppio

// Public header. A profile as a table for people and as JSON for programs.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "profile/profile.h"

namespace doppio {

/// A profile, and the run that it describes.
struct Report {
  std::string title;  // as in "Profile of <title>"
  int iteration = 1;
  std::string device;
  std::string precision;
  int64_t frames = 0;
  std::optional<double> padding;  // the share of the rows, in batches of sequences
  std::optional<double> loss;
  std::optional<double> cv_loss;
  std::vector<std::string> notes;  // sentences for under the table
  Profile profile;
};

std::string FormatTable(const Report& report);

/// One line, with its newline. docs/profiling.md describes the format.
std::string FormatJson(const Report& report);

}  // namespace doppio

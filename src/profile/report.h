// Public header. A profile as a table for people and as JSON for programs.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "profile/card-state.h"
#include "profile/profile.h"
#include "profile/roofline.h"

namespace doppio {

/// Internal. What a verdict must know of the run to suggest the right flag.
struct RunFacts {
  std::string batch_flag = "batch";
  bool is_fused = true;
  bool carries_state = false;    // its sequences are cut into chunks
  bool mixed_is_faster = false;  // on this device
  bool has_threads = false;      // more than one
  int ranks = 1;
  int block_steps = 0;           // between synchronisation points; 0 if they are synchronous
  bool shuffles_chunks = false;  // each of which computes its own context
};

/// An iteration's mean losses for a frame, in training and on the held-out set.
struct IterationLosses {
  int iteration = 0;
  double loss = 0;
  double cv_loss = 0;
};

/// A profile, and the run that it describes.
struct Report {
  std::string title;  // as in "Profile of <title>"
  std::string kind;   // training, validation or forward, from our programs
  int iteration = 1;
  std::string device;
  std::string precision;
  int64_t frames = 0;
  std::optional<double> padding;  // the share of the rows, in batches of sequences
  std::optional<double> loss;
  std::optional<double> cv_loss;
  std::vector<std::string> notes;  // sentences for under the table
  int64_t peak_device_bytes = 0;   // that were allocated through the Device at one time
  int64_t peak_host_bytes = 0;     // resident, in all of the process
  std::optional<Peaks> peaks;      // without them, nothing says what bounds the ops
  std::optional<CardState> card;   // on a GPU
  RunFacts facts;
  Profile profile;
  std::optional<IterationLosses> best;  // the earlier iteration with the lowest held-out loss

  Standing StandingOf(const OpRecord& row) const {
    return peaks ? doppio::StandingOf(row, *peaks) : Standing();
  }
};

enum class RowsBy { kOp, kLayer };

/// With its heading and verdict, in lines of at most 100 characters.
std::string FormatTable(const Report& report, RowsBy by = RowsBy::kOp);

/// One line, with its newline. docs/reference/profile.md describes the format.
std::string FormatJson(const Report& report);
/// Throws an Error that names the field.
Report ParseReport(std::string_view text);

}  // namespace doppio

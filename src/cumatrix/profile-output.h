// Public header. Where a program's profiles go: a table to the log, JSON and a trace to files.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/command-line.h"
#include "cumatrix/device.h"
#include "io/output.h"
#include "profile/report.h"

namespace doppio {

struct ProfileOptions {
  std::string by = "op";
  std::string json;  // these two are wxfilenames, and optional
  std::string trace;

  void Register(CommandLine& command_line);
  /// Throws if a file of these is one of the program's, or the other one.
  void CheckApartFrom(const std::vector<std::string>& inputs, const std::string& output) const;
};

class ProfileOutput {
 public:
  /// Make it before the model moves to the device, since it may have to measure the peaks.
  ProfileOutput(Device& device, const ProfileOptions& options, Advice advice);

  /// Adds the peaks and the advice to a report of the device's.
  Report Complete(Report report);
  void PrintTable(const Report& report) const;
  void WriteJson(const Report& report);

  /// Writes the trace, and makes both files appear.
  void Close();

 private:
  Device& device_;
  Advice advice_;
  RowsBy rows_by_;
  std::optional<Peaks> peaks_;
  std::optional<Output> json_;
  std::optional<Output> trace_;
};

}  // namespace doppio

// Public header. Where a program's profiles go: a table to the log, JSON and a trace to files.
#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <string>

#include "base/command-line.h"
#include "cumatrix/device.h"
#include "io/output.h"
#include "profile/report.h"

namespace doppio {

class CardMonitor;

struct ProfileOptions {
  std::string by = "op";
  std::string json;  // these two are wxfilenames, and optional
  std::string trace;
  bool kernels = false;
  float warn_celsius = 0;  // for these two, 0 is never
  float warn_watts = 0;

  void Register(CommandLine& command_line);
};

class ProfileOutput {
 public:
  /// Make it before the model moves to the device, since it may have to measure the peaks.
  ProfileOutput(Device& device, const ProfileOptions& options, RunFacts facts);
  ~ProfileOutput();

  /// Adds the peaks, the facts and a GPU's state to a report that the device has just given.
  Report Complete(Report report);
  /// Empty if the profile is off.
  std::string TableOf(const Report& report) const;
  void PrintTable(const Report& report) const;
  /// A failure is kept for Close(), so that it does not cost the program its work.
  void WriteJson(const Report& report);

  /// Prints the kernels, writes the trace, and makes both files appear. Call it after the program's
  /// own output is safe.
  void Close();

 private:
  void StartMonitor(const ProfileOptions& options);
  CardState TakeCardState(const Profile& profile);

  Device& device_;
  RunFacts facts_;
  RowsBy rows_by_;
  bool prints_kernels_;
  std::unique_ptr<CardMonitor> monitor_;
  double away_share_ = 0;
  std::optional<double> away_measured_s_;  // when, on the monitor's clock
  std::optional<Peaks> peaks_;
  std::optional<Output> json_;
  std::exception_ptr json_error_;
  std::optional<Output> trace_;
};

}  // namespace doppio

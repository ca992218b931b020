#include "cumatrix/profile-output.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "cumatrix/card/card-monitor.h"
#include "cumatrix/peaks.h"
#include "profile/kernel-facts.h"
#include "profile/table.h"
#include "profile/timeline.h"

namespace doppio {

void ProfileOptions::Register(CommandLine& command_line) {
  command_line.Add("profile-by", &by, "op|layer: what the table has a row for");
  command_line.Add("profile-json", &json, "Write each profile here, as a line of JSON");
  command_line.Add("trace", &trace, "Write a timeline here, for ui.perfetto.dev");
  command_line.Add("profile-kernels", &kernels,
                   "At the end, list our GPU kernels with their grids, resources and occupancy");
  command_line.Add("warn-temperature", &warn_celsius,
                   "Warn when the GPU reaches so many degrees Celsius; 0 means never");
  command_line.Add("warn-power", &warn_watts,
                   "Warn when the GPU draws so many watts; 0 means never");
}

ProfileOutput::ProfileOutput(Device& device, const ProfileOptions& options, RunFacts facts)
    : device_(device),
      facts_(std::move(facts)),
      rows_by_(ParseRowsBy(options.by)),
      prints_kernels_(options.kernels && device.is_gpu()) {
  if (options.kernels && !device.is_gpu()) Warn("--profile-kernels changes nothing on the CPU");
  StartMonitor(options);
  if (device.profile_mode() == ProfileMode::kOff) {
    Require(options.json.empty(), "--profile-json has nothing to write with --profile=off");
    Require(options.trace.empty(), "--trace has nothing to write with --profile=off");
    if (prints_kernels_) device.WatchKernels();
    return;
  }
  if (!options.json.empty()) json_.emplace(options.json);
  if (!options.trace.empty()) trace_.emplace(options.trace);
  try {
    peaks_ = CachedPeaks(device);
  } catch (const Error& error) {
    Warn(
        "The table will lack its peaks until 'nnet-bench peaks' has run. Measuring them here "
        "failed: {}",
        error.what());
  }
  facts_.mixed_is_faster = device.has_fast_bf16();
  facts_.has_threads = device.threads() > 1;
  if (trace_) device.StartTimeline();
  if (prints_kernels_ || (trace_ && device.is_gpu())) device.WatchKernels();
}

ProfileOutput::~ProfileOutput() = default;

void ProfileOutput::StartMonitor(const ProfileOptions& options) {
  for (const auto& [flag, value] : {std::pair("--warn-temperature", options.warn_celsius),
                                    std::pair("--warn-power", options.warn_watts)}) {
    Require(value >= 0, "{}: expected 0 or more but found {}", flag, value);
    if (value > 0 && !device_.is_gpu()) Warn("{} changes nothing on the CPU", flag);
  }
  const bool warns = options.warn_celsius > 0 || options.warn_watts > 0;
  if (!device_.is_gpu() || (device_.profile_mode() == ProfileMode::kOff && !warns)) return;
  monitor_ = std::make_unique<CardMonitor>(
      device_.pci_bus_id(),
      MonitorOptions{.warn_celsius = options.warn_celsius, .warn_watts = options.warn_watts});
}

CardState ProfileOutput::TakeCardState(const Profile& profile) {
  const double now_s = CardMonitor::Now();
  // Short iterations share a measurement, which then takes a quarter of a percent of their time.
  constexpr double kSecondsBetweenMeasurements = 2;
  const bool is_due = !away_measured_s_ || now_s > *away_measured_s_ + kSecondsBetweenMeasurements;
  if (is_due && device_.profile_mode() != ProfileMode::kOff) {
    away_share_ = device_.MeasureAwayShare();
    away_measured_s_ = now_s;
  }
  double working_s = profile.wall_s - profile.data_wait_s;
  for (const OpRecord& op : profile.ops) working_s -= op.is_wait() ? op.seconds : 0;
  return monitor_->Take({.end_s = now_s,
                         .seconds = profile.wall_s,
                         .working_s = std::max(working_s, 0.0),
                         .away_share = away_share_});
}

Report ProfileOutput::Complete(Report report) {
  report.facts = facts_;
  if (monitor_) report.card = TakeCardState(report.profile);
  if (!peaks_) return report;
  if (const Peaks raised = RaisedBy(report.profile, *peaks_); raised != *peaks_) {
    peaks_ = raised;
    // A GPU's times are estimates, and one that is too short should not outlive the run.
    if (!device_.is_gpu()) CachePeaks(device_, raised);
  }
  report.peaks = peaks_;
  return report;
}

std::string ProfileOutput::TableOf(const Report& report) const {
  return device_.profile_mode() == ProfileMode::kOff ? "" : FormatTable(report, rows_by_);
}

void ProfileOutput::PrintTable(const Report& report) const { LogText(TableOf(report)); }

void ProfileOutput::WriteJson(const Report& report) {
  if (!json_) return;
  try {
    json_->Write(FormatJson(report));
    json_->Flush();
  } catch (const std::runtime_error& error) {
    Warn("{}; the run goes on, and will fail at its end", error.what());
    json_error_ = std::current_exception();
    json_.reset();
  }
}

void ProfileOutput::Close() {
  if (prints_kernels_) LogText(FormatKernels(device_.TakeKernels()));
  if (trace_) {
    const Timeline& timeline = *device_.timeline();
    timeline.Write(*trace_);
    trace_->Finish();
    if (timeline.dropped() > 0) {
      Log("The trace holds the first {} of {} spans", Grouped(Timeline::kMostSpans),
          Grouped(static_cast<int64_t>(Timeline::kMostSpans + timeline.dropped())));
    }
  }
  if (json_) json_->Close();
  if (trace_) trace_->Close();
  if (json_error_) std::rethrow_exception(json_error_);
}

}  // namespace doppio

#include "cumatrix/profile-output.h"

#include <array>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "cumatrix/peaks.h"
#include "io/file-clash.h"
#include "profile/timeline.h"

namespace doppio {

void ProfileOptions::Register(CommandLine& command_line) {
  command_line.Add("profile-by", &by, "op|layer: what the table has a row for");
  command_line.Add("profile-json", &json, "Write each profile here, as a line of JSON");
  command_line.Add("trace", &trace, "Write a timeline here, for ui.perfetto.dev");
}

void ProfileOptions::CheckApartFrom(const std::vector<std::string>& inputs,
                                    const std::string& output) const {
  RequireNoClash("profile-json", json, inputs, std::array{output, trace});
  RequireNoClash("trace", trace, inputs, std::array{output});
}

ProfileOutput::ProfileOutput(Device& device, const ProfileOptions& options, Advice advice)
    : device_(device), advice_(std::move(advice)), rows_by_(ParseRowsBy(options.by)) {
  if (device.profile_mode() == ProfileMode::kOff) {
    Require(options.json.empty(), "--profile-json has nothing to write with --profile=off");
    Require(options.trace.empty(), "--trace has nothing to write with --profile=off");
    return;
  }
  if (!options.json.empty()) json_.emplace(options.json);
  if (!options.trace.empty()) trace_.emplace(options.trace);
  try {
    peaks_ = CachedPeaks(device);
  } catch (const Error& error) {
    Warn("The table will lack its peaks, which could not be measured: {}", error.what());
  }
  advice_.mixed_is_faster = device.has_fast_bf16();
  advice_.has_threads = device.threads() > 1;
  if (trace_) device.StartTimeline();
}

Report ProfileOutput::Complete(Report report) {
  report.advice = advice_;
  if (!peaks_) return report;
  if (const Peaks raised = RaisedBy(report.profile, *peaks_); raised != *peaks_) {
    peaks_ = raised;
    // A GPU's times are estimates, and one that is too short should not outlive the run.
    if (!device_.is_gpu()) CachePeaks(device_, raised);
  }
  report.peaks = peaks_;
  return report;
}

void ProfileOutput::PrintTable(const Report& report) const {
  if (device_.profile_mode() != ProfileMode::kOff) LogText(FormatTable(report, rows_by_));
}

void ProfileOutput::WriteJson(const Report& report) {
  if (!json_) return;
  json_->Write(FormatJson(report));
  json_->Flush();
}

void ProfileOutput::Close() {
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
}

}  // namespace doppio

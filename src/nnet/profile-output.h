// Where a program's profiles go: a table to the log, and JSON to a file.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "base/log.h"
#include "cumatrix/device.h"
#include "io/output.h"
#include "profile/report.h"

namespace doppio {

class ProfileOutput {
 public:
  /// `json` is the value of --profile-json, and may be empty.
  ProfileOutput(const Device& device, const std::string& json) : device_(device) {
    if (json.empty()) return;
    Require(is_on(), "--profile-json has nothing to write with --profile=off");
    json_.emplace(json);
  }

  Report MakeReport(std::string title, int64_t frames, Profile profile) const {
    return {.title = std::move(title),
            .device = device_.name(),
            .precision = std::string(ToString(device_.precision())),
            .frames = frames,
            .profile = std::move(profile)};
  }

  void PrintTable(const Report& report) const {
    if (is_on()) LogText(FormatTable(report));
  }

  void WriteJson(const Report& report) {
    if (!json_) return;
    json_->Write(FormatJson(report));
    json_->Flush();
  }

  void Close() {
    if (json_) json_->Close();
  }

 private:
  bool is_on() const { return device_.profile_mode() != ProfileMode::kOff; }

  const Device& device_;
  std::optional<Output> json_;
};

}  // namespace doppio

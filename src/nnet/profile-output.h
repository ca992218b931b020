// Where a program's profiles go: a table to the log, and JSON to a file.
#pragma once

#include <optional>
#include <string>

#include "base/log.h"
#include "cumatrix/device.h"
#include "io/output.h"
#include "profile/report.h"

namespace doppio {

class ProfileOutput {
 public:
  /// `json` is the value of --profile-json, and may be empty.
  ProfileOutput(const Device& device, const std::string& json)
      : is_on_(device.profile_mode() != ProfileMode::kOff) {
    if (json.empty()) return;
    Require(is_on_, "--profile-json has nothing to write with --profile=off");
    json_.emplace(json);
  }

  void PrintTable(const Report& report) const {
    if (is_on_) LogText(FormatTable(report));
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
  bool is_on_;
  std::optional<Output> json_;
};

}  // namespace doppio

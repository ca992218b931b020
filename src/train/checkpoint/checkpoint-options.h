#pragma once

#include <string>

#include "base/command-line.h"
#include "base/error.h"

namespace doppio {

struct CheckpointOptions {
  static constexpr float kUsualSeconds = 300;

  std::string folder;
  std::string earlier_folder;
  float seconds = kUsualSeconds;
  bool requires_same_data = true;
  /// A checkpoint records all of its options. Register() sets this.
  const CommandLine* command_line = nullptr;

  bool has_folder() const { return !folder.empty(); }

  void Register(CommandLine& line) {
    command_line = &line;
    line.Add("checkpoint-dir", &folder,
             "Save the run here now and then, and on SIGTERM or SIGINT. The same command resumes");
    line.Add("continue-from", &earlier_folder,
             "Another --checkpoint-dir. If that has this run, cut off or with fewer iterations, go "
             "on from there; otherwise start afresh");
    line.Add("checkpoint-seconds", &seconds, "Between two checkpoints");
    line.Add("require-same-data", &requires_same_data,
             "Fail if a pass has more or fewer utterances than the last, or a checkpoint had other "
             "data. Turn this off for data that are made anew at random");
    line.AppendToLogWith("checkpoint-dir");
  }

  void Check() const {
    Require(seconds >= 0, "--checkpoint-seconds: expected 0 or more but found {}", seconds);
    Require(has_folder() || seconds == kUsualSeconds,
            "--checkpoint-seconds needs --checkpoint-dir");
    Require(has_folder() || earlier_folder.empty(), "--continue-from needs --checkpoint-dir");
  }
};

}  // namespace doppio

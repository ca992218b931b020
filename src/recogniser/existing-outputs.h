// What becomes of a transcript or an alignment that exists. People correct those by hand, so none
// is replaced unless the user says so.
#pragma once

#include <string_view>

#include "base/command-line.h"
#include "base/error.h"

namespace doppio {

struct ExistingOutputs {
  bool overwrite = false;
  bool skip = false;

  void Register(CommandLine& command_line) {
    command_line.Add("overwrite", &overwrite, "Replace output files that exist");
    command_line.Add("skip-existing", &skip,
                     "Keep output files that exist, to resume a batch that was cut off");
  }

  void Check() const {
    Require(!overwrite || !skip, "give --overwrite or --skip-existing, not both");
  }

  /// For a file that exists. Throws if the user has not chosen.
  bool Keeps(std::string_view file) const {
    Require(overwrite || skip, "{} exists; give --overwrite, --skip-existing or another output",
            file);
    return skip;
  }
};

}  // namespace doppio

// What a checkpoint holds, and its file. docs/reference/reliability.md describes the format.
#pragma once

#include <map>
#include <string>
#include <variant>

#include "base/error.h"
#include "io/input.h"
#include "io/output.h"
#include "matrix/matrix.h"

namespace doppio {

/// Values by name. A name has no white space.
using SavedState = std::map<std::string, std::variant<std::string, Matrix>>;

/// The file may be sound, but a later release wrote it.
class NewerFormat : public Error {
 public:
  using Error::Error;
};

void WriteState(Output& output, const SavedState& state);
/// Throws unless the file is whole and matches its checksum.
SavedState ReadState(Input& input);

}  // namespace doppio

#pragma once

#include <string>

#include "io/input.h"

namespace doppio {

/// All bytes up to the end of the input.
inline std::string ReadRest(Input& input) {
  std::string bytes;
  for (std::string_view ahead; !(ahead = input.Lookahead(1)).empty(); input.Skip(ahead.size()))
    bytes += ahead;
  return bytes;
}

}  // namespace doppio

// Reads an input in one go.
#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "io/input.h"

namespace doppio {

/// All bytes up to the end of the input.
inline std::string ReadRest(Input& input) {
  std::string bytes;
  for (std::string_view ahead; !(ahead = input.Lookahead(1)).empty(); input.Skip(ahead.size()))
    bytes += ahead;
  return bytes;
}

/// Returns parse(input). An error names the file, or else the command whose failure caused it.
template <typename Parse>
auto ParseFile(std::string_view rxfilename, const Parse& parse) {
  Input input(rxfilename);
  auto value = [&] {
    try {
      return parse(input);
    } catch (const Error& error) {
      throw Error(input.Diagnose(input.name(), error));
    }
  }();
  input.Close();
  return value;
}

}  // namespace doppio

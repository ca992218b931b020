#pragma once

#include <fmt/format.h>

#include <string>

#include "base/command-line.h"

namespace doppio {

/// The lines of a --config file that give these options. Those at their defaults are left out.
template <typename Options>
std::string FormatConfig(const Options& options) {
  Options values;
  CommandLine command_line("");
  values.Register(command_line);
  values = options;
  std::string text;
  for (const auto& [name, value, usual] : command_line.ListValues()) {
    if (value != usual) text += fmt::format("--{}={}\n", name, value);
  }
  return text;
}

}  // namespace doppio

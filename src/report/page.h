#pragma once

#include <span>
#include <string>

#include "report/run.h"

namespace doppio {

/// One HTML page that has no script and loads nothing. Later runs are compared with the first.
std::string FormatPage(std::span<const Run> runs);

}  // namespace doppio

// Public header.
#pragma once

#include <string_view>

namespace doppio {

inline constexpr std::string_view kVersion = "0.1.0";

}  // namespace doppio

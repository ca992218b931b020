#pragma once

#include <span>
#include <string>
#include <string_view>

namespace doppio {

/// Throws if writing to a flag's `value` would overwrite one of a program's other
/// files or mix with its standard output. All are file names or table specifiers, in any
/// spelling. The files that an scp lists or a command opens are not looked at.
void RequireNoClash(std::string_view flag, const std::string& value,
                    std::span<const std::string> inputs, std::span<const std::string> outputs = {});

}  // namespace doppio

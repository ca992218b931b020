// Text files that are no tables, such as lexicons and language models.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace doppio {

using Fields = std::span<const std::string_view>;

/// Calls `visit` with the fields of each line that has any, and returns what to call the input. An
/// error gets that name and the line's number put in front.
std::string ForEachLine(std::string_view rxfilename, const std::function<void(Fields)>& visit);

}  // namespace doppio

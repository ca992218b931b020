#pragma once

#include <span>
#include <string>
#include <string_view>
#include <variant>

namespace doppio {

/// A `<Token> value` pair of a component, in a prototype or in a model.
struct Option {
  std::string_view token;
  std::variant<float*, int*, bool*, std::string*> value;  // a string in a prototype alone
  bool is_alias = false;  // an old name, which is read but not written
};

/// Null if `token` is none of the options.
const Option* FindOption(std::span<const Option> options, std::string_view token);

[[noreturn]] void FailOnUnknownOption(std::span<const Option> options, std::string_view token);

}  // namespace doppio

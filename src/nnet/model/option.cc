#include "nnet/model/option.h"

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace doppio {

const Option* FindOption(std::span<const Option> options, std::string_view token) {
  const auto found = std::ranges::find(options, token, &Option::token);
  return found == options.end() ? nullptr : &*found;
}

void FailOnUnknownOption(std::span<const Option> options, std::string_view token) {
  std::vector<std::string> known;
  for (const Option& option : options) known.emplace_back(option.token);
  Fail("unknown option {}{}", Quoted(token), Suggestion(token, known));
}

}  // namespace doppio

#include "io/lines.h"

#include "base/error.h"
#include "base/text.h"
#include "io/input.h"

namespace doppio {

std::string ForEachLine(std::string_view rxfilename, const std::function<void(Fields)>& visit) {
  Input input(rxfilename);
  InContext(input.name(), [&] { RejectWrapped(input); });
  int64_t number = 1;
  try {
    for (std::string line; input.ReadLine(line); ++number) {
      Require(line.find('\0') == std::string::npos,
              "expected text in UTF-8 but found a zero byte, as UTF-16 and binary files have");
      const std::vector<std::string_view> fields = Split(line);
      if (!fields.empty()) visit(fields);
    }
  } catch (const Error& error) {
    throw Error(input.Diagnose(fmt::format("{}, line {}", input.name(), number), error));
  }
  input.Close();
  return input.name();
}

}  // namespace doppio

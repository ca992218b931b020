#include "io/lines.h"

#include "base/error.h"
#include "base/text.h"
#include "io/input.h"

namespace doppio {

std::string ForEachLine(std::string_view rxfilename, const std::function<void(Fields)>& visit) {
  Input input(rxfilename);
  InContext(input.name(), [&] { RejectGzip(input); });
  int64_t number = 0;
  for (std::string line; input.ReadLine(line);) {
    ++number;
    const std::vector<std::string_view> fields = Split(line);
    try {
      if (!fields.empty()) visit(fields);
    } catch (const Error& error) {
      throw Error(input.Diagnose(fmt::format("{}, line {}", input.name(), number), error));
    }
  }
  input.Close();
  return input.name();
}

}  // namespace doppio

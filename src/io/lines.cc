#include "io/lines.h"

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "base/words.h"
#include "io/input.h"

namespace doppio {
namespace {

/// Calls visit(number, line).
template <typename Visit>
std::string ReadLines(std::string_view rxfilename, const Visit& visit) {
  Input input(rxfilename, InputOptions{.unzips = true});
  InContext(input.name(), [&] { RejectWrapped(input); });
  int64_t number = 1;
  try {
    for (std::string line; input.ReadLine(line); ++number) {
      Require(line.find('\0') == std::string::npos,
              "expected text in UTF-8 but found a zero byte, as UTF-16 and binary files have");
      visit(number, line);
    }
  } catch (const Error& error) {
    throw Error(input.Diagnose(fmt::format("{}, line {}", input.name(), number), error));
  }
  input.Close();
  return input.name();
}

}  // namespace

std::string ForEachLine(std::string_view rxfilename, const std::function<void(Fields)>& visit) {
  return ReadLines(rxfilename, [&](int64_t /*number*/, std::string_view line) {
    const std::vector<std::string_view> fields = Split(line);
    if (!fields.empty()) visit(fields);
  });
}

std::string ForEachLineOfWords(std::string_view rxfilename,
                               const std::function<void(const LineOfWords&)>& visit) {
  constexpr int kLinesForEachStray = 1000;
  int64_t lines = 0;
  int64_t strays = 0;
  std::string first_stray;
  const std::string name = ReadLines(rxfilename, [&](int64_t number, std::string_view line) {
    lines = number;
    if (!IsUtf8(line)) {
      if (strays++ == 0) first_stray = fmt::format("line {}: {}", number, Quoted(line));
    } else if (const std::string text = Normalised(line); !Trim(text).empty()) {
      visit({number, Trim(text), line});
    }
  });
  Require(strays * kLinesForEachStray <= lines, "{}, {} is not text in UTF-8; {}", name,
          first_stray, kUtf8Advice);
  if (strays > 0)
    Warn("{} has {} line(s) that are not UTF-8 and are left out, such as {}", name, strays,
         first_stray);
  return name;
}

}  // namespace doppio

#include "io/filename.h"

#include "base/error.h"
#include "base/text.h"
#include "io/specifier.h"

namespace doppio {
namespace {

// The forms that input and output share: `-`, `path` and `path:123`.
Filename ParsePlainName(std::string_view name) {
  if (name.empty() || name == "-") return {.kind = Filename::Kind::kStandardStream};
  Require(!IsTableSpecifier(name),
          "expected a file name but found the table specifier {}; check the order of the arguments",
          Quoted(name));
  Require(Trim(name) == name, "the file name {} starts or ends with a blank", Quoted(name));
  Require(name.find('|') == std::string_view::npos,
          "the file name {} has a '|' inside; write 'command |' to read and '| command' to write",
          Quoted(name));

  const size_t colon = name.find_last_not_of("0123456789");
  if (colon == std::string_view::npos || name[colon] != ':' || colon + 1 == name.size()) {
    return {.kind = Filename::Kind::kFile, .text = std::string(name)};
  }
  return {.kind = Filename::Kind::kFile,
          .text = std::string(name.substr(0, colon)),
          .offset = InContext(name, [&] { return ParseNumber<int64_t>(name.substr(colon + 1)); })};
}

Filename ParseCommand(std::string_view command) {
  Require(!Trim(command).empty(), "expected a command beside the '|'");
  return {.kind = Filename::Kind::kCommand, .text = std::string(Trim(command))};
}

}  // namespace

Filename ParseRxfilename(std::string_view rxfilename) {
  Require(!rxfilename.starts_with('|'), "can't read from {}; an input pipe is written 'command |'",
          Quoted(rxfilename));
  if (rxfilename.ends_with('|')) return ParseCommand(rxfilename.substr(0, rxfilename.size() - 1));
  return ParsePlainName(rxfilename);
}

Filename ParseWxfilename(std::string_view wxfilename) {
  Require(!wxfilename.ends_with('|'), "can't write to {}; an output pipe is written '| command'",
          Quoted(wxfilename));
  if (wxfilename.starts_with('|')) return ParseCommand(wxfilename.substr(1));
  Filename filename = ParsePlainName(wxfilename);
  Require(!filename.offset, "can't write to {}; only an input may have an offset",
          Quoted(wxfilename));
  return filename;
}

Location ParseLocation(std::string_view location) {
  const size_t bracket = location.rfind('[');
  if (!location.ends_with(']') || bracket == std::string_view::npos) return {location, ""};
  const std::string_view range = location.substr(bracket + 1, location.size() - bracket - 2);
  Require(!range.empty(), "the range of {} is empty", Quoted(location));
  return {location.substr(0, bracket), range};
}

}  // namespace doppio

#include "io/script.h"

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "io/filename.h"
#include "io/table-entry.h"

namespace doppio {

std::optional<ScriptLine> ScriptReader::Next() {
  try {
    std::string line;
    do {
      ++line_number_;
      RejectWrapped(input_);
      if (!input_.ReadLine(line)) return std::nullopt;
    } while (Trim(line).empty());
    return Parse(Trim(line));
  } catch (const BadEntry& error) {
    throw BadEntry(fmt::format("{}: {}", Place(), error.what()));
  } catch (const Error& error) {
    throw Error(input_.Diagnose(Place(), error));
  }
}

std::optional<ScriptLine> ScriptReader::NextInput() {
  std::optional<ScriptLine> line = Next();
  try {
    if (line) guard_.Check(line->location);
  } catch (const Error& error) {
    Fail("{}: {}", Place(), error.what());
  }
  return line;
}

std::string ScriptReader::Place() const {
  return fmt::format("{}, line {}", input_.name(), line_number_);
}

ScriptLine ScriptReader::Parse(std::string_view line) {
  const std::string key(line.substr(0, line.find_first_of(kWhiteSpace)));
  const std::string_view location = Trim(line.substr(key.size()));
  const bool is_archive =
      line.find('\0') != std::string_view::npos || location == "[" || location.starts_with("[ ");
  if (location.empty() || is_archive) {
    const std::string message =
        fmt::format("expected a key and a file name but found {}", Quoted(line));
    if (!is_archive && input_.size()) throw BadEntry(message);  // a pipe may have failed
    Fail("{}{}", message, is_archive ? "; an archive needs 'ark:' and not 'scp:'" : "");
  }
  CheckKeyLength(key);
  if (const std::optional<size_t> first = keys_.Add(key)) {
    throw BadEntry(fmt::format("the key {} occurs twice, on lines {} and {}", key, lines_[*first],
                               line_number_));
  }
  lines_.push_back(line_number_);
  return {.number = line_number_, .key = key, .location = std::string(location)};
}

untyped::Value ScriptLoader::Load(const ScriptLine& line) {
  try {
    return Read(line.location);
  } catch (const Error& error) {
    const std::string message = fmt::format("{}, line {}, utterance {}: {}", script_name_,
                                            line.number, line.key, error.what());
    if (!permissive_ || *cancelled_) throw BadEntry(message);
    Warn("{}; skipping it, as the flag 'p' allows", message);
    return nullptr;
  }
}

untyped::Value ScriptLoader::Read(std::string_view location) {
  const auto [rxfilename, range] = ParseLocation(location);
  const Filename filename = ParseRxfilename(rxfilename);
  if (filename.offset) return ReadFromArchive(filename.text, *filename.offset, range);
  // ffmpeg, for one, would eat the rest of a script that comes on standard input.
  return untyped::ReadObject(location, decode_, {.cancelled = cancelled_, .lends_stdin = false});
}

untyped::Value ScriptLoader::ReadFromArchive(const std::string& path, int64_t offset,
                                             std::string_view range) {
  if (!archive_ || archive_->name() != path) archive_.emplace(path, cancelled_);
  try {
    archive_->Seek(offset);
    return decode_(*archive_, range);
  } catch (const Error& error) {
    Fail("{}:{}: {}; {}has the archive changed since the script was written?", path, offset,
         error.what(), range.empty() ? "" : "is the range wrong, or ");
  }
}

}  // namespace doppio

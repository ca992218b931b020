#include "io/declared-outputs.h"

#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <optional>

#include "base/file-clash.h"
#include "io/filename.h"
#include "io/script.h"
#include "io/specifier.h"

namespace doppio {
namespace {

using FileId = std::pair<dev_t, ino_t>;

// Both are set before any other thread starts.
std::map<FileId, std::string> guarded;  // the outputs that exist already, and what to call each
bool has_scattered_output = false;

std::optional<FileId> IdOf(const std::string& path) {
  struct stat status{};
  const int result = path == "-" ? fstat(STDIN_FILENO, &status) : stat(path.c_str(), &status);
  if (result != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return FileId(status.st_dev, status.st_ino);
}

void Guard(const std::string& wxfilename, const std::string& name) {
  if (ParseWxfilename(wxfilename).kind != Filename::Kind::kFile) return;
  if (const std::optional<FileId> id = IdOf(wxfilename)) guarded.emplace(*id, name);
}

/// Whether an input reads all of a file, and if it is a table, in the same role.
bool IsReplaceable(const std::string& input, bool is_script) {
  if (input.ends_with('|') || !IsTableSpecifier(input)) return WholeOf(input) == input;
  const ReadSpecifier table = ParseReadSpecifier(input);
  return table.is_script == is_script && WholeOf(table.rxfilename) == table.rxfilename;
}

/// Whether one of the `inputs` is all of this file, as a script or as something else.
bool IsAmong(const std::string& file, bool is_script, std::span<const std::string> inputs) {
  const std::optional<FileId> id = IdOf(file);
  return id && std::ranges::any_of(inputs, [&](const std::string& input) {
           return IsReplaceable(input, is_script) &&
                  std::ranges::count(PossibleFiles(input), id, IdOf) > 0;
         });
}

void GuardListedFiles(const std::string& script, const std::string& name) {
  if (!CanReadTwice(script)) return;
  const size_t before = guarded.size();
  ScriptReader lines(script);
  while (const std::optional<ScriptLine> line = lines.Next()) Guard(line->location, name);
  has_scattered_output = has_scattered_output || guarded.size() > before;
}

void Declare(const std::string& value, const std::string& name,
             std::span<const std::string> may_replace) {
  if (value.empty()) return;
  const WriteSpecifier files =
      IsTableSpecifier(value) ? ParseWriteSpecifier(value) : WriteSpecifier{.archive = value};
  // A script that is replaced takes what it points to with it.
  const bool replaces_script = files.script && IsAmong(*files.script, true, may_replace);
  if (!files.archive) {
    if (!replaces_script) GuardListedFiles(files.script.value_or(""), name);
    return;
  }
  CheckWritable(*files.archive);
  if (files.script) CheckWritable(*files.script);
  if (files.archive->starts_with('|')) {
    // A table is still being read when its output starts, but a model is not.
    const size_t before = guarded.size();
    for (const std::string& file : RedirectedFiles(*files.archive)) {
      if (IsTableSpecifier(value) || !IsAmong(file, false, may_replace)) Guard(file, name);
    }
    has_scattered_output = has_scattered_output || guarded.size() > before;
  }
  if (replaces_script) return;
  if (!IsAmong(*files.archive, false, may_replace)) Guard(*files.archive, name);
  if (files.script) Guard(*files.script, name);
}

}  // namespace

void DeclareOutputs(const Outputs& outputs) {
  std::vector<std::string> earlier = {outputs.main};
  Declare(outputs.main, "the output " + outputs.main, outputs.may_replace);
  for (const auto& [flag, value] : outputs.sides) {
    RequireNoClash(flag, value, {}, earlier);
    Declare(value, fmt::format("{}={}", flag, value), {});
    earlier.push_back(value);
  }
  for (const std::string& path : EarlyInputs()) RequireNotOutput(path);
}

void RequireNotOutput(std::string_view argument) {
  if (guarded.empty()) return;
  for (const std::string& path : PossibleFiles(argument)) {
    const std::optional<FileId> id = IdOf(path);
    if (id && guarded.contains(*id)) {
      Fail("{} would overwrite {}, which is an input", guarded.at(*id),
           path == "-" ? "the file on standard input" : path);
    }
  }
}

void LocationGuard::Check(std::string_view location) {
  if (guarded.empty()) return;
  const std::string_view whole = WholeOf(location);
  if (checked_archives_.contains(whole)) return;
  RequireNotOutput(location);
  if (whole == location) return;
  RequireNotOutput(whole);  // a mistyped range can hide the file from the check above
  checked_archives_.emplace(whole);
}

bool HasScatteredOutput() { return has_scattered_output; }

}  // namespace doppio

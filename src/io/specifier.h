// Public header. The syntax of table specifiers, such as `ark,s,cs:ali.ark`.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace doppio {

/// Whether an argument is meant as a table and not as a file: it starts with a list of flags, one
/// of them `ark` or `scp`, and a colon. A misspelt flag is left for the parsers to report.
bool IsTableSpecifier(std::string_view argument);

struct ReadSpecifier {
  std::string rxfilename;
  bool is_script = false;      // scp, not ark
  bool sorted = false;         // s
  bool called_sorted = false;  // cs
  bool once = false;           // o
  bool permissive = false;     // p
  bool background = false;     // bg
};

ReadSpecifier ParseReadSpecifier(std::string_view rspecifier);

/// With an archive, the script is written as its index. Alone, the script is read: it says where
/// each key goes.
struct WriteSpecifier {
  std::optional<std::string> archive;
  std::optional<std::string> script;
  bool binary = true;         // b, t
  std::optional<bool> flush;  // f, nf
  bool permissive = false;    // p
};

WriteSpecifier ParseWriteSpecifier(std::string_view wspecifier);

}  // namespace doppio

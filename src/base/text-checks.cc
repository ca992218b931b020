#include "base/text-checks.h"

#include <fmt/format.h>

#include "base/text.h"

namespace doppio {

std::string ExplainWrapping(std::string_view start, std::string_view file) {
  using namespace std::string_view_literals;
  struct Wrapping {
    std::string_view signature;
    std::string_view name;
    std::string_view command;
  };
  static constexpr Wrapping kWrappings[] = {
      {"\x1F\x8B", "compressed with gzip", "gunzip -c"},
      {"\xFD\x37zXZ", "compressed with xz", "xz -dc"},
      {"\x28\xB5\x2F\xFD", "compressed with zstd", "zstd -dc"},
      {"BZh91AY&SY", "compressed with bzip2", "bunzip2 -c"},
      {"PK\x03\x04", "compressed with zip", "unzip -p"}};
  for (const auto& [signature, name, command] : kWrappings) {
    if (start.starts_with(signature)) {
      return fmt::format("the data are {}; read them through {}", name,
                         ShellQuoted(fmt::format("{} {} |", command, ShellQuoted(file))));
    }
  }
  if (!start.starts_with("\xFF\xFE") && !start.starts_with("\xFE\xFF")) return "";
  return fmt::format("the data are in {0}; convert the file, as with: iconv -f {0} -t UTF-8",
                     start.starts_with("\xFF\xFE\0\0"sv) ? "UTF-32" : "UTF-16");
}

}  // namespace doppio

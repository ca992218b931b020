#include "io/specifier.h"

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace doppio {
namespace {

using Flags = std::vector<std::string_view>;

Flags FlagsOf(std::string_view specifier) {
  const size_t colon = specifier.find_first_not_of("abcdefghijklmnopqrstuvwxyz,");
  if (colon == std::string_view::npos || specifier[colon] != ':') return {};
  return Split(specifier.substr(0, colon), ",");
}

bool Has(const Flags& flags, std::string_view flag) {
  return std::ranges::find(flags, flag) != flags.end();
}

// Whichever of `on` and `off` comes last decides.
std::optional<bool> Switch(const Flags& flags, std::string_view on, std::string_view off) {
  std::optional<bool> value;
  for (const std::string_view flag : flags) {
    if (flag == on || flag == off) value = flag == on;
  }
  return value;
}

Flags CheckedFlags(std::string_view specifier, std::string_view known) {
  if (!IsTableSpecifier(specifier)) {
    Fail("expected a table specifier but found {}; put '{}:' in front of a file name or pipe",
         Quoted(specifier), specifier.ends_with(".scp") ? "scp" : "ark");
  }
  Flags flags = FlagsOf(specifier);
  for (const std::string_view flag : flags) {
    Require(Has(Split(known), flag), "{} has the unknown flag '{}'; the flags here are: {}",
            Quoted(specifier), flag, known);
  }
  return flags;
}

std::string_view AfterFlags(std::string_view specifier) {
  return specifier.substr(specifier.find(':') + 1);
}

}  // namespace

bool IsTableSpecifier(std::string_view argument) {
  const Flags flags = FlagsOf(argument);
  return Has(flags, "ark") || Has(flags, "scp");
}

ReadSpecifier ParseReadSpecifier(std::string_view rspecifier) {
  // `t` and `b` mean nothing to a reader: each object says whether it is binary.
  const Flags flags = CheckedFlags(rspecifier, "ark scp t b s ns cs ncs o no p np bg");
  Require(Has(flags, "ark") != Has(flags, "scp"),
          "can't read {}: give either 'ark' or 'scp', not both", Quoted(rspecifier));
  return {.rxfilename = std::string(AfterFlags(rspecifier)),
          .is_script = Has(flags, "scp"),
          .sorted = Switch(flags, "s", "ns").value_or(false),
          .called_sorted = Switch(flags, "cs", "ncs").value_or(false),
          .once = Switch(flags, "o", "no").value_or(false),
          .permissive = Switch(flags, "p", "np").value_or(false),
          .background = Has(flags, "bg")};
}

WriteSpecifier ParseWriteSpecifier(std::string_view wspecifier) {
  const Flags flags = CheckedFlags(wspecifier, "ark scp t b f nf p");
  WriteSpecifier specifier{.binary = Switch(flags, "b", "t").value_or(true),
                           .flush = Switch(flags, "f", "nf"),
                           .permissive = Has(flags, "p")};
  const std::string_view names = AfterFlags(wspecifier);
  if (!Has(flags, "scp")) {
    specifier.archive = names;
  } else if (!Has(flags, "ark")) {
    specifier.script = names;
  } else {
    const size_t comma = names.find(',');
    const bool archive_first = std::ranges::find(flags, "ark") < std::ranges::find(flags, "scp");
    Require(archive_first && comma != std::string_view::npos,
            "expected 'ark,scp:ARCHIVE,SCRIPT' but found {}", Quoted(wspecifier));
    specifier.archive = names.substr(0, comma);
    specifier.script = names.substr(comma + 1);
  }
  return specifier;
}

}  // namespace doppio

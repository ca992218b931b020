// Text files that are no tables, such as lexicons and language models. They may be gzipped.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace doppio {

using Fields = std::span<const std::string_view>;

/// Calls `visit` with the fields of each line that has any, and returns what to call the input. An
/// error gets that name and the line's number put in front.
std::string ForEachLine(std::string_view rxfilename, const std::function<void(Fields)>& visit);

struct LineOfWords {
  int64_t number;         // from 1
  std::string_view text;  // normalised (see base/words.h), and not blank
  std::string_view as_read;
};

/// The same for lines of words. Published lexicons and language models have a stray word in another
/// encoding, which no transcript could match, so up to one line in a thousand that is not UTF-8 is
/// passed over, with a warning.
std::string ForEachLineOfWords(std::string_view rxfilename,
                               const std::function<void(const LineOfWords&)>& visit);

}  // namespace doppio

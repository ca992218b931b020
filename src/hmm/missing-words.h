// Words that a lexicon lacks.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "base/log.h"
#include "hmm/lexicon.h"

namespace doppio {

class MissingWords {
 public:
  void Add(std::string_view word) { words_.Add(word); }

  /// Warns if there are any. `source` is where they were found.
  void Report(std::string_view source, const Lexicon& lexicon) const {
    constexpr int kShown = 10;
    if (words_.size() == 0) return;
    std::string list;
    for (int i = 0; i < std::min(words_.size(), kShown); ++i) list += " " + words_[i];
    Warn("{} has {} word(s) that {} lacks, so they can't be recognised:{}{}", source, words_.size(),
         lexicon.name(), list, words_.size() > kShown ? " ..." : "");
  }

 private:
  SymbolTable words_;
};

}  // namespace doppio

// Words that a lexicon or a language model lacks.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "base/log.h"
#include "hmm/symbol-table.h"

namespace doppio {

class MissingWords {
 public:
  void Add(std::string_view word) { words_.Add(word); }

  /// Warns if there are any. They were found in `source`, and `other` lacks them.
  void Report(std::string_view source, std::string_view other, std::string_view cure = "") const {
    constexpr int kShown = 10;
    if (words_.size() == 0) return;
    std::string list;
    for (int i = 0; i < std::min(words_.size(), kShown); ++i) list += " " + words_[i];
    Warn("{} has {} word(s) that {} lacks, so they can't be recognised:{}{}{}", source,
         words_.size(), other, list, words_.size() > kShown ? " ..." : "", cure);
  }

 private:
  SymbolTable words_;
};

}  // namespace doppio

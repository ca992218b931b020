// A back-off language model, and its ARPA file.
#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "hmm/symbol-table.h"

namespace doppio {

struct NgramModel {
  /// ARPA's log10 of zero.
  static constexpr float kImpossible = -99;

  /// Both are log10.
  struct Scores {
    float probability = kImpossible;  // of the last word, after the others
    float back_off = 0;               // paid by a word that follows these, but has no n-gram
  };

  SymbolTable words;
  std::map<std::vector<int>, Scores> ngrams;

  /// Makes a word as likely as the mean of all, unless it has a unigram already.
  void AddWord(std::string_view word);

  static NgramModel ReadArpa(std::string_view rxfilename);
  void WriteArpa(std::string_view wxfilename) const;
};

}  // namespace doppio

// A back-off language model, and its ARPA file.
#pragma once

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "base/hash-index.h"
#include "hmm/symbol-table.h"

namespace doppio {

/// N-grams are numbered. Each is its history, which is an n-gram with a lower number, and a word.
class NgramModel {
 public:
  /// ARPA's log10 of zero.
  static constexpr float kImpossible = -99;
  /// The n-gram without words, and the number of none.
  static constexpr int kEmpty = 0;
  static constexpr int kAbsent = HashIndex::kAbsent;

  /// Both are log10.
  struct Scores {
    float probability = kImpossible;  // of the last word, after the others
    float back_off = 0;               // paid by a word that follows these, but has no n-gram
    bool is_listed = false;           // or else it is only the history of a longer one
  };

  NgramModel();
  static NgramModel ReadArpa(std::string_view rxfilename);
  void WriteArpa(std::string_view wxfilename) const;

  SymbolTable& words() { return words_; }
  const SymbolTable& words() const { return words_; }
  int size() const { return ngrams_.size(); }
  int HistoryOf(int ngram) const { return ngrams_[ngram][0]; }
  int WordOf(int ngram) const { return ngrams_[ngram][1]; }
  const Scores& ScoresOf(int ngram) const { return scores_[ngram]; }
  int Find(int history, int word) const { return ngrams_.Find({history, word}); }
  /// Null unless it is listed.
  const Scores* Find(std::span<const int> words) const;

  /// Lists the n-gram, if it is not listed yet.
  Scores& Add(std::span<const int> words);
  Scores& Add(std::initializer_list<int> words) { return Add(std::span(words)); }
  /// Makes a word as likely as the mean of all, unless it has a unigram already.
  void AddWord(std::string_view word);

 private:
  SymbolTable words_;
  Numbering<std::array<int, 2>> ngrams_;
  std::vector<Scores> scores_;
};

}  // namespace doppio

// How each word is pronounced.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hmm/symbol-table.h"

namespace doppio {

inline constexpr std::string_view kSentenceStart = "<s>";
inline constexpr std::string_view kSentenceEnd = "</s>";
inline constexpr std::string_view kPauseWord = "<sil>";

/// These three need no pronunciation, and are no words of a grammar or of a result.
constexpr bool IsUnspoken(std::string_view word) {
  return word == kSentenceStart || word == kSentenceEnd || word == kPauseWord;
}

/// Kaldi marks a phone by its place: at the word's beginning, inside, at its end, or single.
inline constexpr std::array<std::string_view, 4> kWordPositionMarks = {"_B", "_I", "_E", "_S"};
constexpr std::string_view MarkFor(size_t place, size_t phones) {
  return kWordPositionMarks[phones == 1 ? 3 : place == 0 ? 0 : place + 1 == phones ? 2 : 1];
}

class Lexicon {
 public:
  struct Pronunciation {
    std::vector<int> phones;
    float cost = 0;  // minus the logarithm of its probability
  };

  /// Reads any of the forms in lexicon-file.h. With `phones`, those are their numbers, and any
  /// other is an error; without, they are numbered as they come. If `phones` has Kaldi's marks for
  /// the place in a word, as in AA_B, the lexicon's phones get those.
  explicit Lexicon(std::string_view rxfilename, const SymbolTable* phones = nullptr);

  const std::string& name() const { return name_; }
  /// Normalised, as the words are.
  const SymbolTable& phones() const { return phones_; }
  /// The outputs of a graph: `<eps>` is kEpsilon and `<sil>` is kPause, and the file's follow.
  const SymbolTable& words() const { return words_; }
  /// The likeliest first, and otherwise in the file's order.
  std::span<const Pronunciation> Pronunciations(int word) const { return pronunciations_[word]; }

  /// The number of a word that has a pronunciation.
  std::optional<int> FindSpoken(std::string_view word) const;

 private:
  std::string name_;
  SymbolTable phones_;
  SymbolTable words_;
  std::vector<std::vector<Pronunciation>> pronunciations_;
};

}  // namespace doppio

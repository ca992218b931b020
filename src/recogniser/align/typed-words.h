// Transcripts as people type them, with capitals and punctuation.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "hmm/lexicon.h"

namespace doppio {

struct TypedWord {
  std::string text;
  std::optional<int> entry;  // the lexicon's word, if it has one
};

class WordMatcher {
 public:
  /// The lexicon must outlive this.
  explicit WordMatcher(const Lexicon& lexicon);

  /// A word is sought as it is, and then regardless of its case and the punctuation around it.
  /// Failing that, it is split at hyphens, dashes and other inner punctuation. Punctuation alone is
  /// no word.
  std::vector<TypedWord> Match(std::string_view typed) const;

  /// All words of a text file.
  std::vector<TypedWord> Read(std::string_view rxfilename) const;

 private:
  std::optional<int> Find(std::string_view typed) const;

  const Lexicon& lexicon_;
  std::unordered_map<std::string, int> folded_;
};

}  // namespace doppio

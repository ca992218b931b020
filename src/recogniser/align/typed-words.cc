#include "recogniser/align/typed-words.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "base/words.h"
#include "io/lines.h"

namespace doppio {
namespace {

bool IsApostrophe(std::string_view character) {
  return character == "'" || character == "\u2019" || character == "\u02BC";
}

bool IsPunctuation(std::string_view text) { return WithoutOuterPunctuation(text).empty(); }

/// The same for all cases, and for the apostrophes of word processors.
std::string Folded(std::string_view word) {
  std::string folded;
  for (const std::string& character : SplitCharacters(FoldCase(word)))
    folded += IsApostrophe(character) ? "'" : character;
  return folded;
}

/// Each part keeps the punctuation after it.
std::vector<std::string> SplitAtPunctuation(std::string_view word) {
  std::vector<std::string> parts(1);
  bool has_letters = false;
  bool has_ended = false;
  for (const std::string& character : SplitCharacters(word)) {
    if (!IsPunctuation(character)) {
      if (std::exchange(has_ended, false)) parts.emplace_back();
      has_letters = true;
    } else if (has_letters && !IsApostrophe(character)) {
      has_ended = true;
    }
    parts.back() += character;
  }
  return parts;
}

}  // namespace

WordMatcher::WordMatcher(const Lexicon& lexicon) : lexicon_(lexicon) {
  for (const std::string& word : lexicon.words().names()) {
    if (const std::optional<int> entry = lexicon.FindSpoken(word))
      folded_.emplace(Folded(word), *entry);
  }
}

std::optional<int> WordMatcher::Find(std::string_view typed) const {
  for (const std::string& form : {std::string(typed), WithoutOuterPunctuation(typed)}) {
    if (const std::optional<int> entry = lexicon_.FindSpoken(form)) return entry;
    if (const auto found = folded_.find(Folded(form)); found != folded_.end()) return found->second;
  }
  return std::nullopt;
}

std::vector<TypedWord> WordMatcher::Match(std::string_view typed) const {
  if (const std::optional<int> entry = Find(typed)) return {{std::string(typed), entry}};
  if (IsPunctuation(typed) || IsUnspoken(typed)) return {};
  std::vector<TypedWord> words;
  for (const std::string& part : SplitAtPunctuation(typed)) words.push_back({part, Find(part)});
  // 3.5 and 10:30 stay whole.
  if (std::ranges::none_of(words, [](const TypedWord& word) { return word.entry.has_value(); }))
    return {{std::string(typed)}};
  return words;
}

std::vector<TypedWord> WordMatcher::Read(std::string_view rxfilename) const {
  std::vector<TypedWord> words;
  ForEachLineOfWords(rxfilename, [&](const LineOfWords& line) {
    for (const std::string_view typed : Split(line.text))
      std::ranges::move(Match(typed), std::back_inserter(words));
  });
  return words;
}

}  // namespace doppio

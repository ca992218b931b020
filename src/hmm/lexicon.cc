#include "hmm/lexicon.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "base/words.h"
#include "fst/graph.h"
#include "hmm/lexicon-file.h"

namespace doppio {
namespace {

constexpr size_t kMostPhones = 1000;  // graphs are built by recursion over them

/// HMMs keep the bytes of the lexicon that they were made from, which may be in another form of
/// Unicode. A phone that would become an earlier one keeps its number, under a name that none has.
SymbolTable NormalisedPhones(const SymbolTable& phones) {
  SymbolTable normalised;
  for (const std::string& phone : phones.names()) {
    const std::string name = NormalisedIfUtf8(phone);
    normalised.Add(normalised.Find(name) ? phone + " " : name);
  }
  return normalised;
}

/// The phones, and those that are marked also without their marks.
SymbolTable WithUnmarked(const SymbolTable& phones) {
  SymbolTable all = phones;
  for (const std::string& phone : phones.names()) {
    if (phone.ends_with("_S")) all.Add(phone.substr(0, phone.size() - 2));
  }
  return all;
}

/// The phones as a lexicon writes them, without the marks of their position in a word.
std::vector<std::string> UnmarkedNames(const SymbolTable& phones) {
  std::vector<std::string> names;
  for (const std::string& phone : phones.names()) {
    const bool is_marked = std::ranges::any_of(
        kWordPositionMarks, [&](std::string_view mark) { return phone.ends_with(mark); });
    names.push_back(is_marked ? phone.substr(0, phone.size() - 2) : phone);
  }
  return names;
}

void Insert(Lexicon::Pronunciation spoken, std::vector<Lexicon::Pronunciation>& known) {
  const auto same = std::ranges::find(known, spoken.phones, &Lexicon::Pronunciation::phones);
  if (same != known.end()) {
    if (same->cost <= spoken.cost) return;
    known.erase(same);
  }
  const auto place =
      std::ranges::upper_bound(known, spoken.cost, {}, &Lexicon::Pronunciation::cost);
  known.insert(place, std::move(spoken));
}

}  // namespace

Lexicon::Lexicon(std::string_view rxfilename, const SymbolTable* phones)
    : phones_(phones != nullptr ? NormalisedPhones(*phones) : SymbolTable()) {
  const LexiconFile file = ReadLexiconFile(rxfilename, WithUnmarked(phones_));
  name_ = file.name;
  words_.Add("<eps>");
  words_.Add(kPauseWord);
  for (const LexiconEntry& entry : file.entries) {
    if (IsUnspoken(entry.word)) continue;
    const int word = words_.Add(entry.word);
    if (word == kEpsilon) Fail("{}: <eps> can't be a word", file.Place(entry));
    Pronunciation spoken{.cost = std::log(1 / entry.probability)};
    if (entry.phones.size() > kMostPhones)
      Fail("{}: a word can have at most {} phones", file.Place(entry), kMostPhones);
    for (std::string phone : entry.phones) {
      if (phones != nullptr && phones_.Find(phone + "_S") && phones_.Find(phone + "_B") &&
          phones_.Find(phone + "_I"))
        phone += MarkFor(spoken.phones.size(), entry.phones.size());
      if (phones != nullptr && !phones_.Find(phone)) {
        Fail("{}: the phone {} has no HMM{}", file.Place(entry), Quoted(phone),
             Suggestion(phone, UnmarkedNames(phones_)));
      }
      spoken.phones.push_back(phones_.Add(phone));
    }
    pronunciations_.resize(words_.size());
    Insert(std::move(spoken), pronunciations_[word]);
  }
  Require(words_.size() > kPause + 1, "{}: there are no words", name_);
}

std::optional<int> Lexicon::FindSpoken(std::string_view word) const {
  const std::optional<int> id = words_.Find(word);
  return id > kPause ? id : std::nullopt;
}

}  // namespace doppio

#include "hmm/lexicon.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "hmm/graph.h"
#include "io/lines.h"

namespace doppio {
namespace {

/// CMU's dictionaries write the second pronunciation of A as A(2).
std::string_view WithoutVariant(std::string_view word) {
  const size_t open = word.find_last_not_of("0123456789", word.size() - 2);
  const bool has_variant = word.ends_with(')') && open != std::string_view::npos && open > 0 &&
                           word[open] == '(' && open + 2 < word.size();
  return has_variant ? word.substr(0, open) : word;
}

bool IsDecimal(std::string_view field) {
  if (const size_t exponent = field.find("e-"); exponent != std::string_view::npos)
    return exponent > 0 && field.find_first_not_of("0123456789.") == exponent;
  return field.size() > 1 && field.find('.') != std::string_view::npos &&
         field.find_first_not_of("0123456789.") == std::string_view::npos;
}

/// A `#` between the phones and more text starts a comment; elsewhere it is a phone.
Fields WithoutComment(Fields phones) {
  for (size_t i = 1; i + 1 < phones.size(); ++i) {
    if (phones[i] == "#") return phones.first(i);
  }
  return phones;
}

}  // namespace

Lexicon::Lexicon(std::string_view rxfilename, const SymbolTable* phones)
    : phones_(phones != nullptr ? *phones : SymbolTable()) {
  words_.Add("<eps>");
  words_.Add(kPauseWord);
  name_ = ForEachLine(rxfilename, [&](Fields fields) {
    const std::string_view word = WithoutVariant(fields[0]);
    if (word.starts_with(";;;") || IsUnspoken(word)) return;
    Require(fields.size() > 1, "the word {} has no phones", Quoted(word));
    Require(!IsDecimal(fields[1]), "{} looks like a probability; remove that column",
            Quoted(fields[1]));
    const int id = words_.Add(word);
    Require(id != kEpsilon, "<eps> can't be a word");

    Pronunciation spoken;
    for (const std::string_view phone : WithoutComment(fields.subspan(1)))
      spoken.push_back(PhoneNumber(phone, /*may_add=*/phones == nullptr));
    pronunciations_.resize(words_.size());
    std::vector<Pronunciation>& known = pronunciations_[id];
    if (std::ranges::find(known, spoken) == known.end()) known.push_back(std::move(spoken));
  });
  Require(words_.size() > kPause + 1, "{}: there are no words", name_);
}

std::optional<int> Lexicon::FindSpoken(std::string_view word) const {
  const std::optional<int> id = words_.Find(word);
  return id > kPause ? id : std::nullopt;
}

int Lexicon::PhoneNumber(std::string_view phone, bool may_add) {
  if (may_add) return phones_.Add(phone);
  const std::optional<int> id = phones_.Find(phone);
  if (!id) Fail("the phone {} has no HMM{}", Quoted(phone), Suggestion(phone, phones_.names()));
  return *id;
}

}  // namespace doppio

#include "fst/symbol-file.h"

#include <map>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "io/lines.h"

namespace doppio {

std::vector<std::string> ReadSymbols(std::string_view rxfilename) {
  std::map<int, std::string> by_number;
  const std::string name = ForEachLine(rxfilename, [&](Fields fields) {
    Require(fields.size() == 2, "expected a word and a number, but found {} fields", fields.size());
    const auto [entry, is_new] = by_number.emplace(ParseNumber<int>(fields[1]), fields[0]);
    Require(is_new, "{} is also the number of {}", entry->first, Quoted(entry->second));
  });
  std::vector<std::string> words;
  for (auto& [number, word] : by_number) {
    Require(number == std::ssize(words), "{}: no word has the number {}", name, words.size());
    words.push_back(std::move(word));
  }
  Require(!words.empty(), "{}: there are no words", name);
  return words;
}

std::string NameOfWord(int word, std::span<const std::string> names) {
  if (names.empty()) return std::to_string(word);
  Require(word < std::ssize(names), "it has the word {}, but those of the table go up to {}", word,
          names.size() - 1);
  return names[word];
}

std::string FormatSymbols(std::span<const std::string> names) {
  std::string text;
  for (size_t i = 0; i < names.size(); ++i) text += fmt::format("{} {}\n", names[i], i);
  return text;
}

}  // namespace doppio

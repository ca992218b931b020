#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "base/command-line.h"
#include "base/log.h"
#include "base/text.h"
#include "base/words.h"
#include "hmm/grammars.h"
#include "hmm/lexicon-file.h"
#include "hmm/transcripts.h"
#include "io/declared-outputs.h"

using namespace doppio;

namespace {

constexpr std::string_view kUsage =
    R"(List the words of transcripts that a lexicon lacks, with their counts, the most frequent first.
With --lm, list the lexicon's words that the language model lacks. Fails if they are most of what is said.
Usage:   check-words [options] <lexicon> <text-rspecifier>... <list-out>
Example: check-words lexicon.txt ark:train/text ark:test/text missing-words.txt)";

using Counts = std::map<std::string, int64_t>;

Counts CountWords(std::span<const std::string> tables, const Lexicon& lexicon) {
  Counts counts;
  for (const std::string& table : tables) {
    ForEachTranscript(
        table, lexicon, [&](const auto& /*key*/, const std::vector<std::string>& words) {
          for (const std::string& word : words) {
            if (IsUnspoken(word)) continue;
            const std::string_view plain = WithoutVariant(word);
            Require(plain == word, "a transcript has {}, which only a lexicon may; write {}", word,
                    plain);
            ++counts[word];
          }
        });
  }
  return counts;
}

int64_t Sum(const Counts& counts) {
  int64_t sum = 0;
  for (const auto& [word, count] : counts) sum += count;
  return sum;
}

/// How many of the `missing` would be `known`, but for their case or the punctuation around them.
int64_t CountUntidy(Counts missing, const SymbolTable& known) {
  std::set<std::string> folded;
  for (const std::string& word : known.names()) folded.insert(FoldCase(word));
  std::erase_if(missing, [&](const auto& entry) {
    return !folded.contains(FoldCase(WithoutOuterPunctuation(entry.first)));
  });
  return Sum(missing);
}

/// Writes the list, and returns its first few words.
std::string WriteList(const Counts& missing, const std::string& wxfilename) {
  constexpr size_t kShown = 5;
  std::vector<std::pair<std::string, int64_t>> list(missing.begin(), missing.end());
  std::ranges::stable_sort(list, std::greater(), [](const auto& entry) { return entry.second; });
  std::string lines;
  std::string first;
  for (size_t i = 0; i < list.size(); ++i) {
    lines += fmt::format("{} {}\n", list[i].second, list[i].first);
    if (i < kShown) first += (i > 0 ? ", " : "") + list[i].first;
  }
  WriteBytes(wxfilename, lines);
  return first;
}

}  // namespace

int main(int argc, char** argv) {
  return RunMain("check-words", [&] {
    std::string arpa;
    std::string added_words;
    CommandLine command_line(kUsage);
    command_line.Add("lm", &arpa, "An ARPA file");
    command_line.Add("add-words", &added_words, kAddWordsHelp);
    const std::vector<std::string> arguments = command_line.Parse(argc, argv, 3, 1000);
    DeclareOutputs({.main = arguments.back()});
    Require(added_words.empty() || !arpa.empty(), "--add-words needs --lm");

    const Lexicon lexicon(arguments.front());
    std::optional<NgramModel> model;
    if (!arpa.empty()) model = ReadLanguageModel(arpa, added_words, lexicon);
    const SymbolTable& known = model ? model->words() : lexicon.words();
    Counts missing = CountWords(std::span(arguments).subspan(1, arguments.size() - 2), lexicon);
    const int64_t spoken = Sum(missing);
    if (model) {
      for (const std::string& word : lexicon.words().names()) missing.try_emplace(word, 0);
      std::erase_if(missing, [&](const auto& entry) { return !lexicon.FindSpoken(entry.first); });
    }
    std::erase_if(missing, [&](const auto& entry) { return known.Find(entry.first).has_value(); });
    const std::string first = WriteList(missing, arguments.back());
    if (missing.empty()) return;

    std::string report =
        model ? fmt::format(
                    "{} word(s) of {} are not in {}, and make up {} of the {} spoken words, such "
                    "as {}.",
                    missing.size(), lexicon.name(), arpa, Sum(missing), spoken, first)
              : fmt::format("{} of the {} spoken words are not in {}, such as {}.", Sum(missing),
                            spoken, lexicon.name(), first);
    report += fmt::format(" {} lists them.", arguments.back());
    if (const int64_t untidy = CountUntidy(missing, known); untidy > 0)
      report += fmt::format(" {} differ only in case or punctuation.", untidy);
    Require(2 * Sum(missing) <= spoken, "{} Do the files use the same case and spelling?", report);
    Warn("{} They can't be recognised until they are added to {}", report,
         model ? "the language model, as make-graph --add-words and a recipe's add-words.txt do"
               : "the lexicon");
  });
}

#include <algorithm>
#include <array>
#include <map>

#include "base/command-line.h"
#include "base/file-clash.h"
#include "base/text.h"
#include "hmm/lexicon.h"
#include "hmm/word-errors.h"
#include "io/table-reader.h"

using namespace doppio;

namespace {

constexpr std::string_view kUsage =
    R"(Print the word error rate, with its kinds of error and a confidence interval.
Usage:   score-words [options] <references-rspecifier> <hypotheses-rspecifier>
Example: score-words --details=errors.txt ark:data/test/text ark:words.txt)";

using Words = std::vector<std::string>;

/// The first two lines are those of Kaldi's compute-wer, which scripts parse.
std::string Summary(const WordErrors& total, std::span<const WordErrors> utterances) {
  const auto wrong = std::ranges::count_if(utterances, [](auto& one) { return one.errors() > 0; });
  const auto [low, high] = ConfidenceInterval(utterances);
  return fmt::format(
      "%WER {:.2f} [ {} / {}, {} ins, {} del, {} sub ]\n%SER {:.2f} [ {} / {} ]\n"
      "95% confidence interval {:.2f} to {:.2f}\n",
      100.0 * total.errors() / total.words, total.errors(), total.words, total.insertions,
      total.deletions, total.substitutions, 100.0 * wrong / std::ssize(utterances), wrong,
      utterances.size(), 100 * low, 100 * high);
}

}  // namespace

int main(int argc, char** argv) {
  return RunMain("score-words", [&] {
    std::string ignore;
    std::string details_file;
    CommandLine command_line(kUsage);
    command_line.Add("ignore", &ignore, "Words to drop from both sides, with spaces between");
    command_line.Add("details", &details_file, "File for each utterance's words, errors marked");
    const std::array tables = command_line.Parse<2>(argc, argv);
    std::optional<Output> details;
    if (!details_file.empty()) {
      RequireNoClash("--details", details_file, tables);
      details.emplace(details_file);
    }
    const auto is_ignored = [ignored = Split(ignore)](const std::string& word) {
      return IsUnspoken(word) || std::ranges::count(ignored, word) > 0;
    };

    SequentialReader<Words> references(tables[0]);
    SequentialReader<Words> hypotheses(tables[1]);
    std::map<std::string, Words> unscored;
    for (auto& [key, words] : hypotheses) unscored.emplace(key, std::move(words));
    WordErrors total;
    std::vector<WordErrors> utterances;
    for (auto& entry : references) {
      const auto heard = unscored.extract(entry.key);
      if (!heard) Fail("{} lacks the utterance {}", hypotheses.name(), entry.key);
      std::erase_if(entry.value, is_ignored);
      std::erase_if(heard.mapped(), is_ignored);
      const std::vector<Edit> edits = InContext(UtterancePlace(references.name(), entry.key), [&] {
        return FindEdits(entry.value, heard.mapped());
      });
      total.Add(edits);
      utterances.emplace_back().Add(edits);
      if (details) details->Write(FormatEdits(entry.key, entry.value, heard.mapped(), edits));
    }
    if (!unscored.empty())
      Fail("{} lacks the utterance {}", references.name(), unscored.begin()->first);
    Require(total.words > 0, "{} has no words", references.name());

    if (details) details->Close();
    WriteBytes("-", Summary(total, utterances));
  });
}

#include <algorithm>
#include <map>

#include "base/command-line.h"
#include "base/log.h"
#include "base/text.h"
#include "base/words.h"
#include "decoder/word-errors.h"
#include "hmm/transcripts.h"
#include "io/declared-outputs.h"
#include "io/table-reader.h"

using namespace doppio;

namespace {

constexpr std::string_view kUsage =
    R"(Print the word error rate, with its kinds of error and a confidence interval.
Usage:   score-words [options] <references-rspecifier> <hypotheses-rspecifier>
Example: score-words --details=errors.txt ark:data/test/text ark:words.txt)";

using Words = std::vector<std::string>;

struct Options {
  bool characters = false;
  bool ignore_case = false;
  std::string ignore;
  std::string details;
  std::string utt2spk;

  void Register(CommandLine& command_line) {
    command_line.Add("characters", &characters,
                     "Score characters in place of words, without the spaces");
    command_line.Add("ignore-case", &ignore_case,
                     "Take words that differ only in case for the same");
    command_line.Add("ignore", &ignore, "Words to drop from both sides, with spaces between");
    command_line.Add("details", &details, "File for each utterance's words, errors marked");
    command_line.Add("utt2spk", &utt2spk, "Table of each utterance's speaker, for a rate for each");
  }
};

Words Folded(Words words) {
  for (std::string& word : words) word = FoldCase(word);
  return words;
}

/// What is compared: the words that count, or their characters.
Words UnitsOf(Words words, const Options& options, const Words& ignored) {
  if (options.ignore_case) words = Folded(std::move(words));
  std::erase_if(words, [&](const std::string& word) {
    return IsUnspoken(word) || std::ranges::count(ignored, word) > 0;
  });
  if (!options.characters) return words;
  Words characters;
  for (const std::string& word : words)
    std::ranges::move(SplitCharacters(word), std::back_inserter(characters));
  return characters;
}

int64_t CountErrorsOfCase(const Words& said, const Words& heard, std::span<const Edit> edits) {
  int64_t count = 0;
  size_t s = 0;
  size_t h = 0;
  for (const Edit edit : edits) {
    if (edit == Edit::kSubstitution && FoldCase(said[s]) == FoldCase(heard[h])) ++count;
    if (edit != Edit::kInsertion) ++s;
    if (edit != Edit::kDeletion) ++h;
  }
  return count;
}

std::string RateLine(const WordErrors& total, const Options& options) {
  return fmt::format("%{}ER {:.2f} [ {} / {}, {} ins, {} del, {} sub ]\n",
                     options.characters ? 'C' : 'W', 100 * total.rate(), total.errors(),
                     total.words, total.insertions, total.deletions, total.substitutions);
}

/// The first two lines are those of Kaldi's compute-wer, which scripts parse.
std::string Summary(std::span<const WordErrors> utterances, const Options& options) {
  WordErrors total;
  for (const WordErrors& utterance : utterances) total += utterance;
  const auto wrong = std::ranges::count_if(utterances, [](auto& one) { return one.errors() > 0; });
  const std::string rates =
      RateLine(total, options) + fmt::format("%SER {:.2f} [ {} / {} ]\n",
                                             100.0 * wrong / std::ssize(utterances), wrong,
                                             utterances.size());
  if (total.words == 0)
    return rates + "no confidence interval, since the references have no words\n";
  if (utterances.size() == 1) return rates + "no confidence interval from one utterance\n";
  const auto [low, high] = ConfidenceInterval(utterances);
  return rates + fmt::format("95% confidence interval {:.2f} to {:.2f}\n", 100 * low, 100 * high);
}

std::string RatesBySpeaker(std::span<const std::string> keys,
                           std::span<const WordErrors> utterances, const Options& options) {
  RandomAccessReader<std::string> utt2spk(options.utt2spk);
  std::map<std::string, WordErrors> speakers;
  for (size_t i = 0; i < keys.size(); ++i) {
    const std::optional<std::string> speaker = utt2spk.Take(keys[i]);
    if (!speaker) Fail("{} lacks the utterance {}", utt2spk.name(), keys[i]);
    speakers[*speaker] += utterances[i];
  }
  utt2spk.Close();
  std::string lines;
  for (const auto& [speaker, errors] : speakers) lines += speaker + " " + RateLine(errors, options);
  return lines;
}

}  // namespace

int main(int argc, char** argv) {
  return RunMain("score-words", [&] {
    Options options;
    CommandLine command_line(kUsage);
    options.Register(command_line);
    const auto [references_table, hypotheses_table] = command_line.Parse<2>(argc, argv);
    DeclareOutputs({.sides = {{"--details", options.details}}});
    const Words ignored =
        options.ignore_case ? Folded(SplitWords(options.ignore)) : SplitWords(options.ignore);

    SequentialReader<Transcript> references(references_table);
    SequentialReader<Transcript> hypotheses(hypotheses_table);
    std::map<std::string, Words> unscored;
    for (auto& [key, transcript] : hypotheses) unscored.emplace(key, std::move(transcript.words));
    std::vector<std::string> keys;
    std::vector<WordErrors> utterances;
    std::string details;
    int64_t errors_of_case = 0;
    for (auto& entry : references) {
      const auto found = unscored.extract(entry.key);
      if (!found) Fail("{} lacks the utterance {}", hypotheses.name(), Quoted(entry.key));
      const Words said = UnitsOf(std::move(entry.value.words), options, ignored);
      const Words heard = UnitsOf(std::move(found.mapped()), options, ignored);
      const std::vector<Edit> edits = InContext(UtterancePlace(references.name(), entry.key),
                                                [&] { return FindEdits(said, heard); });
      keys.push_back(entry.key);
      utterances.emplace_back().Add(edits);
      errors_of_case += CountErrorsOfCase(said, heard, edits);
      if (!options.details.empty()) details += FormatEdits(entry.key, said, heard, edits);
    }
    if (!unscored.empty())
      Fail("{} lacks the utterance {}", references.name(), Quoted(unscored.begin()->first));
    Require(!keys.empty(), "{}: there are no utterances", references.name());

    if (errors_of_case > 0)
      Warn("{} of the errors are differences of case alone; --ignore-case forgives those",
           errors_of_case);
    const std::string speakers =
        options.utt2spk.empty() ? "" : RatesBySpeaker(keys, utterances, options);
    WriteBytes("-", Summary(utterances, options) + speakers);
    if (!options.details.empty()) WriteBytes(options.details, details);
  });
}

#include <set>

#include "base/command-line.h"
#include "base/log.h"
#include "base/words.h"
#include "hmm/lexicon-file.h"
#include "hmm/transcripts.h"
#include "io/declared-outputs.h"
#include "io/table-reader.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Make a lexicon of the words in transcripts, with their letters as their phones.
Usage:   spell-words [options] <text-rspecifier> <lexicon-out>
Example: spell-words ark:data/train/text lexicon.txt)";

int main(int argc, char** argv) {
  return RunMain("spell-words", [&] {
    const auto [text, output] = CommandLine(kUsage).Parse<2>(argc, argv);
    DeclareOutputs({.main = output});

    SequentialReader<Transcript> transcripts(text);
    std::set<std::string> words;
    for (const auto& entry : transcripts)
      words.insert(entry.value.words.begin(), entry.value.words.end());
    std::vector<LexiconEntry> entries;
    for (const std::string& word : words) {
      if (!IsUnspoken(word)) entries.push_back({.word = word, .phones = SplitCharacters(word)});
    }
    Require(!entries.empty(), "{} has no words", transcripts.name());
    WriteLexiconFile(output, entries);
    Log("Spelled {} words", entries.size());
  });
}

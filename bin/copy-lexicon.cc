#include "base/command-line.h"
#include "base/error.h"
#include "base/log.h"
#include "hmm/lexicon-file.h"
#include "io/declared-outputs.h"
#include "io/lines.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Write a lexicon of Kaldi, CMU, MFA, HTK or WikiPron in Kaldi's form, as the programs read it.
Usage:   copy-lexicon [options] <lexicon-in> <lexicon-out>
Example: copy-lexicon english_us_mfa.dict lexicon.txt)";

int main(int argc, char** argv) {
  return RunMain("copy-lexicon", [&] {
    std::string noise_words;
    CommandLine command_line(kUsage);
    command_line.Add("add-noise-words", &noise_words,
                     "A list from check-words, whose words are added with the phone SPN");
    const auto [input, output] = command_line.Parse<2>(argc, argv);
    DeclareOutputs({.main = output});

    LexiconFile lexicon = ReadLexiconFile(input);
    Require(!lexicon.entries.empty(), "{}: there are no words", lexicon.name);
    if (!noise_words.empty()) {
      ForEachLine(noise_words, [&](Fields fields) {
        Require(fields.size() == 2, "expected a count and a word");
        lexicon.entries.push_back({.word = std::string(fields[1]), .phones = {"SPN"}});
      });
    }
    WriteLexiconFile(output, lexicon.entries);
    Log("Copied {} pronunciations", lexicon.entries.size());
  });
}

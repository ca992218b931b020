#include "base/command-line.h"
#include "base/log.h"
#include "hmm/lfmmi-supervision.h"
#include "hmm/transcripts.h"
#include "io/declared-outputs.h"
#include "io/table-writer.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Make each utterance's targets for LF-MMI, from phone alignments or, with --lexicon, from transcripts.
Usage:   make-numerators [options] <hmms> <alignments-or-text-rspecifier> <numerators-wspecifier>
Example: make-numerators tied.hmm ark:train.ali ark:train.num)";

int main(int argc, char** argv) {
  return RunMain("make-numerators", [&] {
    std::string lexicon_file;
    CommandLine command_line(kUsage);
    command_line.Add("lexicon", &lexicon_file, "The table has transcripts, for a flat start");
    const auto [hmms_file, input, output] = command_line.Parse<3>(argc, argv);
    DeclareOutputs({.main = output});

    const HmmSet hmms = ReadLfMmiHmms(hmms_file);
    TableWriter<std::vector<int>> numerators(output);
    int64_t count = 0;
    const auto write = [&](const std::string& key, const Numerator& numerator) {
      numerators.Write(key, ToIntegers(numerator));
      ++count;
    };
    if (lexicon_file.empty()) {
      ForEachPhoneAlignment(input, hmms,
                            [&](const std::string& key, std::span<const PhoneSegment> segments) {
                              write(key, NumeratorOf(segments, hmms));
                            });
    } else {
      const Lexicon lexicon(lexicon_file, &hmms.phones());
      ForEachTranscript(input, lexicon,
                        [&](const std::string& key, const std::vector<std::string>& words) {
                          write(key, NumeratorOf(words, lexicon, hmms));
                        });
    }
    Require(count > 0, "{} has no utterances", input);
    numerators.Close();
    Log("Made {} numerators", count);
  });
}

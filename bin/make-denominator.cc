#include "base/command-line.h"
#include "base/error.h"
#include "base/log.h"
#include "fst/graph-file.h"
#include "hmm/lfmmi-supervision.h"
#include "hmm/phone-model.h"
#include "hmm/transcripts.h"
#include "io/declared-outputs.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Make LF-MMI's denominator graph, from phone alignments or, with --lexicon, from transcripts.
Usage:   make-denominator [options] <hmms> <alignments-or-text-rspecifier> <graph-out>
Example: make-denominator tied.hmm ark:train.ali den.fst)";

int main(int argc, char** argv) {
  return RunMain("make-denominator", [&] {
    std::string lexicon_file;
    int long_histories = 2000;
    CommandLine command_line(kUsage);
    command_line.Add("lexicon", &lexicon_file, "The table has transcripts, for a flat start");
    command_line.Add("num-extra-lm-states", &long_histories,
                     "Histories of three phones to keep, beside all those of two");
    const auto [hmms_file, input, output] = command_line.Parse<3>(argc, argv);
    DeclareOutputs({.main = output});
    Require(long_histories >= 0, "--num-extra-lm-states can't be negative");

    const HmmSet hmms = ReadLfMmiHmms(hmms_file);
    PhoneModel model(hmms);
    int64_t count = 0;
    if (lexicon_file.empty()) {
      ForEachPhoneAlignment(input, hmms,
                            [&](const std::string&, std::span<const PhoneSegment> segments) {
                              model.Add(PhonesOf(segments));
                              ++count;
                            });
    } else {
      const Lexicon lexicon(lexicon_file, &hmms.phones());
      std::mt19937 random(1);
      ForEachTranscript(input, lexicon,
                        [&](const std::string&, const std::vector<std::string>& words) {
                          model.Add(RandomPhonesOf(words, lexicon, random));
                          ++count;
                        });
    }
    Require(count > 0, "{} has no utterances", input);
    const Graph graph = model.DenominatorGraph(long_histories);
    WriteGraph(output, graph);
    Log("The graph has {} states and {} arcs, from {} utterances", graph.size(), graph.CountArcs(),
        count);
  });
}

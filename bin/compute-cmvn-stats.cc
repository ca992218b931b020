#include "base/command-line.h"
#include "base/error.h"
#include "feat/cmvn-tables.h"
#include "io/declared-outputs.h"
#include "io/specifier.h"

using namespace doppio;

constexpr std::string_view kUsage = R"(Gather statistics for mean and variance normalisation.
A table gets them for each utterance or, with --spk2utt, each speaker; a file, for all the data.
Usage:   compute-cmvn-stats [options] <features-rspecifier> <stats-wspecifier>|<stats-file>
Example: compute-cmvn-stats --spk2utt=ark:spk2utt scp:feats.scp ark,scp:cmvn.ark,cmvn.scp)";

int main(int argc, char** argv) {
  return RunMain("compute-cmvn-stats", [&] {
    bool binary = true;
    std::string spk2utt;
    std::string weights;
    CommandLine command_line(kUsage);
    command_line.Add("binary", &binary, "Write a file in binary; a table follows its specifier");
    command_line.Add("spk2utt", &spk2utt, "Table of each speaker's utterances");
    command_line.Add("weights", &weights, "Table of vectors with a weight for each frame");
    const auto [features, stats] = command_line.Parse<2>(argc, argv);
    DeclareOutputs({.main = stats});

    const CmvnSources sources{.features = features, .weights = weights};
    if (!IsTableSpecifier(stats)) {
      Require(spk2utt.empty(), "--spk2utt writes a table, but {} names a file; is ark: missing?",
              stats);
      WriteGlobalCmvnStats(sources, stats, binary);
    } else if (spk2utt.empty()) {
      WriteUtteranceCmvnStats(sources, stats);
    } else {
      WriteSpeakerCmvnStats(sources, spk2utt, stats);
    }
  });
}

#include "base/command-line.h"
#include "decoder/aligner.h"
#include "feat/pauses.h"
#include "hmm/alignment-tables.h"
#include "io/declared-outputs.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Share each utterance's frames evenly among the states of its words, for a flat start.
Usage:   align-evenly [options] <hmms> <lexicon> <text-rspecifier> <lengths-rspecifier> <alignments-wspecifier>
Example: feat-to-len scp:feats.scp ark:- | align-evenly mono.hmm lexicon.txt ark:text ark:- ark:0.ali)";

int main(int argc, char** argv) {
  return RunMain("align-evenly", [&] {
    AlignmentOptions options;
    std::string features_table;
    CommandLine command_line(kUsage);
    options.Register(command_line);
    command_line.Add("features", &features_table,
                     "An rspecifier of log mel features, whose long quiet stretches go to silence");
    const auto [hmms, lexicon, text, lengths_table, output] = command_line.Parse<5>(argc, argv);
    DeclareOutputs({.main = output});

    const GraphBuilder builder(hmms, lexicon, options.graph);
    AlignmentTables tables(text, output, options);
    SequentialReader<int> lengths(lengths_table);
    std::optional<RandomAccessReader<Matrix>> features;
    if (!features_table.empty()) features.emplace(features_table);
    const auto align = [&](const std::string& key, int frames) {
      if (!features) return AlignEvenly(builder, tables.TakeTranscript(key), frames);
      const std::optional<Matrix> log_mel = features->Take(key);
      Require(log_mel && log_mel->rows() == frames, "{} has no {} frames for it", features->name(),
              frames);
      return AlignAroundPauses(builder, tables.TakeTranscript(key), FindPauses(*log_mel));
    };
    for (const auto& entry : lengths) {
      tables.Write(entry.key, InContext(UtterancePlace(lengths.name(), entry.key),
                                        [&] { return align(entry.key, entry.value); }));
    }
    if (features) features->Close();
    tables.Close();
  });
}

#include "base/command-line.h"
#include "decoder/aligner.h"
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
    CommandLine command_line(kUsage);
    options.Register(command_line);
    const auto [hmms, lexicon, text, lengths_table, output] = command_line.Parse<5>(argc, argv);
    DeclareOutputs({.main = output});

    const GraphBuilder builder(hmms, lexicon, options.graph);
    AlignmentTables tables(text, output, options);
    SequentialReader<int> lengths(lengths_table);
    for (const auto& entry : lengths) {
      tables.Write(entry.key, InContext(UtterancePlace(lengths.name(), entry.key), [&] {
                     return AlignEvenly(builder, tables.TakeTranscript(entry.key), entry.value);
                   }));
    }
    tables.Close();
  });
}

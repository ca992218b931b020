#include "base/command-line.h"
#include "decoder/decode-table.h"
#include "io/declared-outputs.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Recognise words: search a graph for the path that best fits a network's scores.
Usage:   decode-words [options] <graph> <scores-rspecifier> <text-wspecifier>
Example: nnet-forward --no-softmax --class-frame-counts=counts final.nnet scp:feats.scp ark:- |
           decode-words --ctm=words.ctm graph.fst ark:- ark,t:words.txt
With Kaldi's graph:
  decode-words --transition-model=final.mdl --word-symbol-table=words.txt HCLG.fst ...)";

int main(int argc, char** argv) {
  return RunMain("decode-words", [&] {
    DecodeOptions options;
    CommandLine command_line(kUsage);
    options.Register(command_line);
    const auto [graph, scores, text] = command_line.Parse<3>(argc, argv);
    DeclareOutputs({.main = text,
                    .sides = {{"--ctm", options.ctm.ctm},
                              {"--lattices", options.lattices},
                              {"--write-words", options.write_words}}});
    Require(!options.lattices.empty() ||
                !(command_line.WasGiven("lattice-beam") || options.aligns_lattices),
            "--lattice-beam and --align-lattices need --lattices");
    DecodeTable(graph, scores, text, options);
  });
}

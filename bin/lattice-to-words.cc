#include "base/command-line.h"
#include "decoder/ctm-writer.h"
#include "decoder/lattice-table.h"
#include "io/declared-outputs.h"
#include "io/table-writer.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Write the words of each lattice's best path, under any scale and word penalty.
Usage:   lattice-to-words [options] <lattices-rspecifier> <text-wspecifier>
Example: lattice-to-words --acoustic-scale=0.1 --word-symbol-table=words.txt ark:test.lats ark,t:text)";

int main(int argc, char** argv) {
  return RunMain("lattice-to-words", [&] {
    LatticeScales scales;
    WordNames names;
    CtmOptions ctm_options;
    CommandLine command_line(kUsage);
    RegisterScales(command_line, scales);
    names.Register(command_line);
    ctm_options.Register(command_line);
    const auto [lattices, output] = command_line.Parse<2>(argc, argv);
    DeclareOutputs({.main = output, .sides = {{"--ctm", ctm_options.ctm}}});
    CheckScales(scales);
    names.Read();

    CtmWriter ctm(ctm_options);
    TableWriter<std::vector<std::string>> text(output);
    ForEachLattice(lattices, !ctm_options.ctm.empty(),
                   [&](const std::string& key, const Lattice& lattice) {
                     const LatticePath path =
                         lattice.empty() ? LatticePath() : BestPaths(lattice, scales, 1).front();
                     text.Write(key, names.Of(WordsOf(path)));
                     ctm.Write(key, TimedWordsOf(path), names.all());
                   });
    ctm.Finish();
    text.Close();
    ctm.Close();
  });
}

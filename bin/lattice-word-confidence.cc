#include "base/command-line.h"
#include "decoder/bayes-risk.h"
#include "decoder/ctm-writer.h"
#include "decoder/lattice-table.h"
#include "io/declared-outputs.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Write words with their times and confidences, as CTM lines: key 1 start duration word confidence.
Usage:   lattice-word-confidence [options] <lattices-rspecifier> <ctm-out>
Example: lattice-word-confidence --acoustic-scale=0.1 --word-symbol-table=words.txt ark:test.lats words.ctm)";

int main(int argc, char** argv) {
  return RunMain("lattice-word-confidence", [&] {
    LatticeScales scales;
    WordNames names;
    CtmOptions ctm_options;
    bool minimises_risk = true;
    CommandLine command_line(kUsage);
    RegisterScales(command_line, scales);
    names.Register(command_line);
    command_line.Add(
        "decode-mbr", &minimises_risk,
        "Choose the words with the fewest expected errors, and not those of the best path");
    command_line.Add("frame-shift", &ctm_options.frame_shift, "Seconds from frame to frame");
    const auto [lattices, output] = command_line.Parse<2>(argc, argv);
    DeclareOutputs({.main = output});
    CheckScales(scales);
    names.Read();

    ctm_options.ctm = output.empty() ? "-" : output;
    CtmWriter ctm(ctm_options);
    ForEachLattice(
        lattices, /*needs_times=*/true, [&](const std::string& key, const Lattice& lattice) {
          ctm.Write(key, WordsWithConfidences(lattice, scales, minimises_risk), names.all());
        });
    ctm.Close();
  });
}

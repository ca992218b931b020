#include "base/command-line.h"
#include "decoder/lattice-table.h"
#include "decoder/rescorer.h"
#include "fst/lattice-file.h"
#include "hmm/grammars.h"
#include "io/declared-outputs.h"
#include "io/table-writer.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Replace the language model of lattices, which is the one that their graph was made from, by another.
Usage:   lattice-rescore [options] <old-arpa> <new-arpa> <lattices-rspecifier> <lattices-wspecifier>
Example: lattice-rescore --word-symbol-table=words.txt small.arpa large.arpa.gz ark:test.lats ark:-)";

int main(int argc, char** argv) {
  return RunMain("lattice-rescore", [&] {
    WordNames names;
    CommandLine command_line(kUsage);
    names.Register(command_line);
    const auto [old_arpa, new_arpa, input, output] = command_line.Parse<4>(argc, argv);
    DeclareOutputs({.main = output, .may_replace = {input}});
    names.Read(/*is_needed=*/true);

    const NgramModel old_model = ReadLanguageModel(old_arpa);
    const NgramModel new_model = ReadLanguageModel(new_arpa);
    Rescorer rescorer(old_model, new_model, names.all());
    TableWriter<Lattice> lattices(output);
    ForEachLattice(input, /*needs_times=*/false,
                   [&](const std::string& key, const Lattice& lattice) {
                     lattices.Write(key, rescorer.Run(lattice));
                   });
    rescorer.ReportMissingWords();
    lattices.Close();
  });
}

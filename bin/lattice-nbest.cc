#include "base/command-line.h"
#include "decoder/lattice-table.h"
#include "io/declared-outputs.h"
#include "io/table-writer.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Write each lattice's best sentences, under the keys KEY-1, KEY-2 and so on.
Usage:   lattice-nbest [options] <lattices-rspecifier> <text-wspecifier>
Example: lattice-nbest --n=10 --acoustic-scale=0.1 --word-symbol-table=words.txt ark:test.lats ark,t:-)";

int main(int argc, char** argv) {
  return RunMain("lattice-nbest", [&] {
    LatticeScales scales;
    WordNames names;
    int count = 10;
    std::string costs_table;
    CommandLine command_line(kUsage);
    RegisterScales(command_line, scales);
    names.Register(command_line);
    command_line.Add("n", &count, "The most sentences for each lattice");
    command_line.Add(
        "write-costs", &costs_table,
        "Table for each sentence's graph cost and acoustic cost, without scale and penalty");
    const auto [lattices, output] = command_line.Parse<2>(argc, argv);
    DeclareOutputs({.main = output, .sides = {{"--write-costs", costs_table}}});
    CheckScales(scales);
    Require(count > 0, "--n must be positive");
    names.Read();

    TableWriter<std::vector<std::string>> text(output);
    TableWriter<Vector> costs(costs_table.empty() ? "ark:/dev/null" : costs_table);
    ForEachLattice(
        lattices, /*needs_times=*/false, [&](const std::string& key, const Lattice& lattice) {
          int rank = 0;
          for (const LatticePath& path : BestPaths(lattice, scales, count)) {
            double graph = 0;
            double acoustic = 0;
            for (const LatticeArc* arc : path) {
              graph += arc->graph_cost;
              acoustic += arc->acoustic_cost;
            }
            const std::string ranked = fmt::format("{}-{}", key, ++rank);
            text.Write(ranked, names.Of(WordsOf(path)));
            costs.Write(ranked, {static_cast<float>(graph), static_cast<float>(acoustic)});
          }
        });
    costs.Finish();
    text.Close();
    costs.Close();
  });
}

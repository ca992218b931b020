#include <unordered_map>

#include "base/command-line.h"
#include "base/words.h"
#include "decoder/lattice-table.h"
#include "decoder/oracle.h"
#include "hmm/transcripts.h"
#include "io/declared-outputs.h"
#include "io/table-reader.h"
#include "io/table-writer.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Write each lattice's sentence that is nearest to the transcript. score-words then gives the oracle error rate.
Usage:   lattice-oracle-words [options] <lattices-rspecifier> <references-rspecifier> <text-wspecifier>
Example: lattice-oracle-words --word-symbol-table=words.txt ark:test.lats ark:text ark:- | score-words ark:text ark:-)";

int main(int argc, char** argv) {
  return RunMain("lattice-oracle-words", [&] {
    WordNames names;
    CommandLine command_line(kUsage);
    names.Register(command_line);
    const auto [lattices, references_table, output] = command_line.Parse<3>(argc, argv);
    DeclareOutputs({.main = output});
    names.Read(/*is_needed=*/true);
    std::unordered_map<std::string, int> numbers;
    int number = 0;
    for (const std::string& name : names.all()) numbers.emplace(NormalisedIfUtf8(name), number++);

    RandomAccessReader<Transcript> references(references_table);
    TableWriter<std::vector<std::string>> text(output);
    int64_t known = 0;
    int64_t unknown = 0;
    const auto visit = [&](const std::string& key, const Lattice& lattice) {
      const std::optional<Transcript> transcript = references.Take(key);
      if (!transcript) Fail("{} lacks it", references.name());
      std::vector<int> reference;
      for (const std::string& word : transcript->words) {
        if (IsUnspoken(word)) continue;
        reference.push_back(numbers.contains(word) ? numbers.at(word) : -1);
        ++(reference.back() < 0 ? unknown : known);
      }
      text.Write(key, names.Of(NearestSentence(lattice, reference)));
    };
    ForEachLattice(lattices, /*needs_times=*/false, visit);
    Require(unknown <= known,
            "--word-symbol-table lacks most words of {}; do both use the same case?",
            references.name());
    references.Close();
    text.Close();
  });
}

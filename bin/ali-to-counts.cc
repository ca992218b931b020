#include <algorithm>

#include "base/command-line.h"
#include "base/log.h"
#include "hmm/hmm-set.h"
#include "io/declared-outputs.h"
#include "io/table-reader.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Count the frames of each pdf, for the priors of nnet-forward --class-frame-counts.
Usage:   ali-to-counts [options] <hmms> <alignments-rspecifier> <counts-out>
Example: ali-to-counts tied.hmm ark:train.ali counts)";

int main(int argc, char** argv) {
  return RunMain("ali-to-counts", [&] {
    float floor = 1;
    CommandLine command_line(kUsage);
    command_line.Add("floor", &floor, "The least count; with 0, a pdf without frames is ruled out");
    const auto [hmms_file, input, output] = command_line.Parse<3>(argc, argv);
    DeclareOutputs({.main = output});
    Require(floor >= 0, "--floor can't be negative");

    const HmmSet hmms = HmmSet::Read(hmms_file);
    std::vector<int64_t> counts(hmms.pdfs());
    SequentialReader<std::vector<int>> alignments(input);
    for (const auto& entry : alignments) {
      InContext(UtterancePlace(alignments.name(), entry.key), [&] {
        for (const int pdf : entry.value) {
          hmms.CheckPdf(pdf);
          ++counts[pdf];
        }
      });
    }
    const int64_t unseen = std::ranges::count(counts, 0);
    Require(unseen < hmms.pdfs(), "{} has no frames", alignments.name());
    Vector floored;
    for (const int64_t count : counts)
      floored.push_back(std::max(floor, static_cast<float>(count)));
    WriteObject(output, floored, /*binary=*/false);
    Log("Counted {} pdfs, of which {} have no frames", hmms.pdfs(), unseen);
  });
}

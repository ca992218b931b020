#include "base/command-line.h"
#include "base/log.h"
#include "hmm/biphone-tying.h"
#include "hmm/lfmmi-hmms.h"
#include "hmm/state-tying.h"
#include "io/declared-outputs.h"
#include "io/table-reader.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Make states depend on a phone's neighbours, with one pdf for those whose frames are alike.
The frames may be any vectors whose columns have similar scales, such as normalised features.
Usage:   hmm-tie [options] <hmms-in> <vectors-rspecifier> <alignments-rspecifier> <hmms-out>
Example: hmm-tie --num-pdfs=500 mono.hmm ark:normalised.ark ark:mono.ali tied.hmm)";

namespace {

template <typename Grower>
HmmSet Grow(Grower grower, std::string_view vectors_table, std::string_view alignments_table,
            const TyingOptions& options) {
  SequentialReader<Matrix> vectors(vectors_table);
  RandomAccessReader<std::vector<int>> alignments(alignments_table);
  int64_t used = 0;
  int64_t unaligned = 0;
  for (const auto& entry : vectors) {
    const std::optional<std::vector<int>> alignment = alignments.Take(entry.key);
    ++(alignment ? used : unaligned);
    if (!alignment) continue;
    InContext(
        UtterancePlace(fmt::format("{} with {}", vectors.name(), alignments.name()), entry.key),
        [&, &pdfs = *alignment] { grower.Add(pdfs, entry.value); });
  }
  alignments.Close();
  Require(used > unaligned, "{} has alignments for only {} of the {} utterances in {}",
          alignments.name(), used, used + unaligned, vectors.name());

  HmmSet tied = grower.Grow(options);
  Log("Made {} pdfs from {} utterances; {} more had no alignment", tied.pdfs(), used, unaligned);
  return tied;
}

}  // namespace

int main(int argc, char** argv) {
  return RunMain("hmm-tie", [&] {
    TyingOptions options;
    CommandLine command_line(kUsage);
    command_line.Add(
        "num-pdfs", OrAuto{&options.pdfs},
        "The most pdfs, which are a network's outputs; auto: to suit the phones and the hours");
    command_line.Add("min-frames", &options.min_frames, "No split leaves a pdf with fewer frames");
    const auto [input, vectors_table, alignments_table, output] = command_line.Parse<4>(argc, argv);
    DeclareOutputs({.main = output, .may_replace = {input}});

    const HmmSet hmms = HmmSet::Read(input);
    const HmmSet tied = IsForLfMmi(hmms)
                            ? Grow(BiphoneGrower(hmms), vectors_table, alignments_table, options)
                            : Grow(TreeGrower(hmms), vectors_table, alignments_table, options);
    tied.Write(output);
  });
}

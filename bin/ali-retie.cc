#include "base/command-line.h"
#include "base/log.h"
#include "hmm/lfmmi-hmms.h"
#include "io/convert-table.h"
#include "io/declared-outputs.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Give alignments the pdfs of other HMMs, which have the same phones but other trees.
For LF-MMI's HMMs it reads phone alignments, and a phone's first three frames get its first pdf.
Usage:   ali-retie [options] <old-hmms> <new-hmms> <alignments-rspecifier> <alignments-wspecifier>
Example: ali-retie mono.hmm tied.hmm ark:mono.ali ark:tied.ali)";

int main(int argc, char** argv) {
  return RunMain("ali-retie", [&] {
    const auto [old_file, new_file, input, output] = CommandLine(kUsage).Parse<4>(argc, argv);
    DeclareOutputs({.main = output, .may_replace = {input}});
    const HmmSet from = HmmSet::Read(old_file);
    const HmmSet to = HmmSet::Read(new_file);
    const bool has_phone_alignments = IsForLfMmi(from) && IsForLfMmi(to);
    Require(from.phones().names() == to.phones().names() &&
                (has_phone_alignments || from.states() == to.states()),
            "{} and {} differ in their phones or states", old_file, new_file);
    const int64_t count = ConvertTable<std::vector<int>>(input, output, [&](const auto& old_pdfs) {
      if (has_phone_alignments) return PdfsOfFrames(SegmentsOf(old_pdfs, from), to);
      std::vector<int> pdfs;
      for (const auto& [state, neighbours] : StatesInContext(from, old_pdfs))
        pdfs.push_back(to.PdfOf(state, neighbours));
      return pdfs;
    });
    Log("Converted {} alignments", count);
  });
}

#include "base/command-line.h"
#include "base/log.h"
#include "io/convert-table.h"
#include "io/declared-outputs.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Turn alignments into posteriors with one id of weight 1 for each frame.
Usage:   ali-to-post [options] <alignments-rspecifier> <posteriors-wspecifier>
Example: ali-to-post ark:pdfs.ali ark:pdfs.post)";

int main(int argc, char** argv) {
  return RunMain("ali-to-post", [&] {
    const auto [input, output] = CommandLine(kUsage).Parse<2>(argc, argv);
    DeclareOutputs({.main = output});
    Log("Converted {} alignments",
        ConvertTable<std::vector<int>>(input, output, Posterior::OfAlignment));
  });
}

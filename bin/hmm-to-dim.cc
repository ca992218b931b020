#include "base/command-line.h"
#include "base/error.h"
#include "hmm/hmm-set.h"
#include "io/output.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Print the number of pdfs, which is that of the outputs that a network needs for these HMMs.
Usage:   hmm-to-dim [options] <hmms>
Example: nnet-initialize net:440,relu:256,softmax:$(hmm-to-dim tied.hmm) init.nnet)";

int main(int argc, char** argv) {
  return RunMain("hmm-to-dim", [&] {
    const auto [input] = CommandLine(kUsage).Parse<1>(argc, argv);
    WriteBytes("-", fmt::format("{}\n", HmmSet::Read(input).pdfs()));
  });
}

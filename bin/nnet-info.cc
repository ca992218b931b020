#include "base/command-line.h"
#include "io/output.h"
#include "nnet/nnet.h"

using namespace doppio;

constexpr std::string_view kUsage = R"(Print a network's components and statistics of their weights.
Usage:   nnet-info [options] <model>
Example: nnet-info final.nnet)";

int main(int argc, char** argv) {
  return RunMain("nnet-info", [&] {
    CommandLine command_line(kUsage);
    const auto [model] = command_line.Parse<1>(argc, argv);

    WriteBytes("-", Nnet::Read(model).Describe());
  });
}

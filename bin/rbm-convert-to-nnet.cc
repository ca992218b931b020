#include "base/command-line.h"
#include "base/error.h"
#include "io/declared-outputs.h"
#include "nnet/model/conversions.h"
#include "nnet/nnet.h"

using namespace doppio;

constexpr std::string_view kUsage = R"(Turn an RBM into the layer that computes its hidden units.
Usage:   rbm-convert-to-nnet [options] <rbm-in> <model-out>
Example: rbm-convert-to-nnet 1.rbm 1.dbn)";

int main(int argc, char** argv) {
  return RunMain("rbm-convert-to-nnet", [&] {
    bool binary = true;
    CommandLine command_line(kUsage);
    command_line.Add("binary", &binary, "Write the model in binary");
    const auto [input, output] = command_line.Parse<2>(argc, argv);
    DeclareOutputs({.main = output});

    const Nnet rbm = Nnet::Read(input);
    InContext(input, [&] { return NnetFromRbm(rbm); }).Write(output, binary);
  });
}

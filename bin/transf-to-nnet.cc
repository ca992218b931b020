#include "base/command-line.h"
#include "io/codec.h"
#include "io/declared-outputs.h"
#include "nnet/model/conversions.h"
#include "nnet/nnet.h"

using namespace doppio;

constexpr std::string_view kUsage = R"(Turn a matrix into a network that multiplies frames by it.
A last column is not taken for a bias.
Usage:   transf-to-nnet [options] <matrix-in> <model-out>
Example: transf-to-nnet lda.mat lda.nnet)";

int main(int argc, char** argv) {
  return RunMain("transf-to-nnet", [&] {
    bool binary = false;
    CommandLine command_line(kUsage);
    command_line.Add("binary", &binary, "Write the model in binary");
    const auto [input, output] = command_line.Parse<2>(argc, argv);
    DeclareOutputs({.main = output});

    const auto matrix = ReadObject<Matrix>(input);
    InContext(input, [&] { return NnetFromMatrix(matrix); }).Write(output, binary);
  });
}

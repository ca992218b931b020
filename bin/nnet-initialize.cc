#include "base/command-line.h"
#include "base/error.h"
#include "base/log.h"
#include "io/declared-outputs.h"
#include "nnet/description.h"
#include "nnet/nnet.h"

using namespace doppio;

constexpr std::string_view kUsage = R"(Make a network with random weights, and log its prototype.
In place of a prototype file, give net:<input size>,[<count>*]<layer>,... with the layers
sigmoid:N, tanh:N, relu:N, linear:N, softmax:N, lstm:CELLS[/PROJECTION], blstm:CELLS[/PROJECTION],
tdnn:N[/OFFSET...], tdnnf:N/BOTTLENECK[/STRIDE[/DROPOUT]], bottleneck:N, prefinal:N/BOTTLENECK,
subsample:FACTOR, head:NAME, batchnorm, layernorm, embed:VOCABULARY/DIM, dropout:RATE, splice:CONTEXT
and delay:FRAMES.
Usage:   nnet-initialize [options] <prototype-in> <model-out>
Example: nnet-initialize 'net:440,6*sigmoid:2048,softmax:9000' init.nnet)";

int main(int argc, char** argv) {
  return RunMain("nnet-initialize", [&] {
    bool binary = true;
    int seed = 777;
    CommandLine command_line(kUsage);
    command_line.Add("binary", &binary, "Write the model in binary");
    command_line.Add("seed", &seed, "Seed for the weights");
    const auto [source, model] = command_line.Parse<2>(argc, argv);
    DeclareOutputs({.main = model});

    const std::string prototype = LoadPrototype(source);
    const Nnet nnet = InContext(source, [&] { return Nnet::FromPrototype(prototype, seed); });
    if (Verbosity() > 0 || !command_line.WasGiven("verbose")) LogText(prototype);
    nnet.Write(model, binary);
  });
}

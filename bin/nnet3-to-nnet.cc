#include "base/command-line.h"
#include "base/log.h"
#include "convert/nnet3/nnet3-import.h"
#include "io/codec.h"
#include "io/declared-outputs.h"
#include "nnet/model/subsampling.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Import a TDNN or TDNN-F model of Kaldi's nnet3, from a .mdl or a .raw file.
nnet-forward then computes what nnet3-compute does. The HMMs of a .mdl file are not part of the result.
Usage:   nnet3-to-nnet [options] <nnet3-in> <model-out>
Example: nnet3-to-nnet --frame-subsampling-factor=3 exp/chain/tdnn/final.mdl final.nnet)";

int main(int argc, char** argv) {
  return RunMain("nnet3-to-nnet", [&] {
    bool binary = true;
    int subsampling = 1;
    std::string priors;
    CommandLine command_line(kUsage);
    command_line.Add("binary", &binary, "Write the model in binary");
    command_line.Add(
        kSubsamplingFlag, &subsampling,
        "Record that there is an output for one in so many frames. Kaldi's file doesn't say");
    command_line.Add("write-priors", &priors, "Write the model's priors, for --class-frame-counts");
    const auto [input, output] = command_line.Parse<2>(argc, argv);
    DeclareOutputs({.main = output, .sides = {{"--write-priors", priors}}});
    CheckSubsampling(subsampling);

    const Nnet3File file = ReadNnet3File(input);
    Require(priors.empty() || !file.priors.empty(), "--write-priors: {} has no priors", input);
    const Nnet nnet(InContext(input, [&] { return ImportNnet3(file); }), subsampling);
    if (file.is_chain && !command_line.WasGiven(kSubsamplingFlag))
      Log("This is a chain model. To decode with it, give --{}=3 here or to nnet-forward",
          kSubsamplingFlag);
    if (!file.priors.empty() && priors.empty())
      Log("The model has priors, which --write-priors keeps");
    nnet.Write(output, binary);
    if (!priors.empty()) WriteObject(priors, file.priors, /*binary=*/false);
  });
}

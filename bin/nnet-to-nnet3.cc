#include "base/command-line.h"
#include "base/log.h"
#include "convert/nnet3/nnet3-export.h"
#include "io/declared-outputs.h"
#include "nnet/input/feature-transform.h"
#include "nnet/model/subsampling.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Write a model, with its feature transform, as a .raw file of Kaldi's nnet3.
nnet3-compute then computes what nnet-forward does.
Usage:   nnet-to-nnet3 [options] <model-in> <nnet3-out>
Example: nnet-to-nnet3 final.nnet final.raw)";

int main(int argc, char** argv) {
  return RunMain("nnet-to-nnet3", [&] {
    bool binary = true;
    std::string transform_file = "auto";
    Nnet3ExportOptions options{.subsampling = 0};
    CommandLine command_line(kUsage);
    command_line.Add("binary", &binary, "Write the model in binary");
    command_line.Add("feature-transform", &transform_file,
                     "A model to run first, or '' for none; auto: the one that the model records");
    command_line.Add(
        kSubsamplingFlag, OrAuto{&options.subsampling},
        "There is an output for one in so many frames; auto: as the model records, or else 1");
    command_line.Add("repeat-frames", &options.repeats_frames,
                     "Give the frames in between the nearest output too");
    command_line.Add("log-softmax", &options.logs_softmax,
                     "Make a final softmax give logarithms, as Kaldi's decoders need them");
    const auto [input, output_file] = command_line.Parse<2>(argc, argv);
    DeclareOutputs({.main = output_file});

    Nnet model = Nnet::Read(input);
    const Nnet transform = ChooseFeatureTransform(transform_file, model);
    options.subsampling = ChooseSubsampling(options.subsampling, model);
    const Nnet3Builder network =
        InContext(input, [&] { return ExportNnet3(transform, model, options); });
    Output output(output_file);
    ObjectWriter writer(output, binary);
    network.Write(writer);
    output.Close();
    if (options.subsampling > 1 && !options.repeats_frames)
      Log("Give Kaldi's programs --{}={}", kSubsamplingFlag, options.subsampling);
  });
}

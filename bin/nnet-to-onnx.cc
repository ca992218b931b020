#include "base/command-line.h"
#include "convert/onnx/onnx-model.h"
#include "io/declared-outputs.h"
#include "io/output.h"

using namespace doppio;

constexpr std::string_view kUsage = R"(Write an ONNX file that computes what nnet-forward does.
Usage:   nnet-to-onnx [options] <model-in> <onnx-out>
Example: nnet-to-onnx --no-softmax final.nnet final.onnx)";

int main(int argc, char** argv) {
  return RunMain("nnet-to-onnx", [&] {
    InferenceOptions options;
    OnnxOptions onnx_options;
    CommandLine command_line(kUsage);
    options.RegisterResult(command_line);
    command_line.Add(
        "batch-axis", &onnx_options.has_batch_axis,
        "Take batch x frames x features, in place of one utterance's frames x features");
    command_line.Add("feature-config", &onnx_options.feature_config,
                     "The options that made the features, such as fbank.conf, to keep as metadata");
    const auto [model, onnx] = command_line.Parse<2>(argc, argv);
    DeclareOutputs({.main = onnx});

    WriteBytes(onnx, ExportOnnx(Nnet::Read(model), options, onnx_options));
  });
}

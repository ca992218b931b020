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
    CommandLine command_line(kUsage);
    options.RegisterResult(command_line);
    const auto [model, onnx] = command_line.Parse<2>(argc, argv);
    DeclareOutputs({.main = onnx});

    WriteBytes(onnx, ExportOnnx(Nnet::Read(model), options));
  });
}

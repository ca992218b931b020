// Runs a model over a table, takes the mean of each utterance's outputs with CuMatrix ops of its
// own, and prints the time of the model's ops and of those.
#include <doppio/base/command-line.h>
#include <doppio/base/log.h>
#include <doppio/cumatrix/cu-matrix.h>
#include <doppio/cumatrix/ops/add-mat-mat.h>
#include <doppio/io/table-reader.h>
#include <doppio/io/table-writer.h>
#include <doppio/nnet/inference.h>
#include <doppio/profile/report.h>

using namespace doppio;

constexpr std::string_view kUsage = R"(Write the mean of a network's outputs for each utterance.
Usage:   run-model [options] <model> <features-in> <means-out>
Example: run-model --feature-transform=transform.nnet final.nnet scp:feats.scp ark,t:-)";

static Matrix MeanOfRows(Device& device, const Matrix& rows) {
  if (rows.empty()) return {};
  const CuMatrix x(device, rows);
  const CuMatrix shares(device, Matrix(1, x.rows(), Vector(x.rows(), 1.0F / x.rows())));
  CuMatrix mean(device, 1, x.cols());
  device.Run(AddMatMat{.a = shares, .b = x, .c = mean});
  return ToHost(device, mean);
}

int main(int argc, char** argv) {
  return RunMain("run-model", [&] {
    DeviceOptions device_options;
    InferenceOptions options;
    CommandLine command_line(kUsage);
    device_options.Register(command_line);
    options.Register(command_line);
    const auto [model, features, means] = command_line.Parse<3>(argc, argv);

    Device device(device_options);
    Inference inference(device, Nnet::Read(model), options);
    TableWriter<Matrix> writer(means);
    for (const auto& [utterance, frames] : SequentialReader<Matrix>(features)) {
      writer.Write(utterance, MeanOfRows(device, inference.Run(frames)));
    }
    writer.Close();  // only now does the file appear
    LogText(FormatTable(device.TakeReport("all utterances")));
  });
}

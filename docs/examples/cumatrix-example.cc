// Runs a sigmoid layer a hundred times, on the GPU if there is one, and prints where the time went.
#include <doppio/base/command-line.h>
#include <doppio/base/log.h>
#include <doppio/cumatrix/cu-matrix.h>
#include <doppio/cumatrix/ops/activations.h>
#include <doppio/cumatrix/ops/add-mat-mat.h>
#include <doppio/profile/report.h>

using namespace doppio;

int main() {
  return RunMain("cumatrix-example", [] {
    Device device({.precision = "fp32"});
    const CuMatrix in(device, Matrix(2, 3, {1, 2, 3, 4, 5, 6}));
    const CuMatrix weights(device, Matrix(1, 3, {1, 0, -1}));
    const CuVector bias(device, Vector{2});
    CuMatrix out(device, 2, 1);

    const auto step = device.Record([&] {
      device.Run(AddMatMat{.a = in, .b = Transposed(weights), .c = out});
      device.Run(Sigmoid{.x = out, .bias = bias, .y = out});
    });
    for (int i = 0; i < 100; ++i) step();

    fmt::print("{}\n", ToHost(device, out)(0, 0));  // 0.5
    LogText(FormatTable(device.TakeReport("the example")));
  });
}

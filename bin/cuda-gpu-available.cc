#include "base/command-line.h"
#include "cumatrix/cu-matrix.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Succeed if a GPU computes for us, or if DOPPIO_USE_GPU says that none is needed.
Usage:   cuda-gpu-available
Example: cuda-gpu-available || echo 'there is no GPU')";

int main(int argc, char** argv) {
  return RunMain("cuda-gpu-available", [&] {
    CommandLine(kUsage).Parse<0>(argc, argv);
    Device device({.use_gpu = "yes", .num_threads = 1, .profile = "off"});
    CuMatrix one(device, 1, 1);
    device.Run(Set{.value = 1, .y = one});
    Require(ToHost(device, one)(0, 0) == 1, "{} gives wrong results", device.name());
  });
}

#include "cumatrix/cuda/cuda-check.h"

namespace doppio {
namespace {

std::string VersionText(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

std::string CureForDriver() {
  int driver = 0;
  cudaDriverGetVersion(&driver);
  return fmt::format(
      "The driver is for CUDA {0}, and doppio was built with {1}: update the driver, or build with "
      "nvcc {0} or older",
      VersionText(driver), VersionText(CUDART_VERSION));
}

std::string CureForCard() {
  int card = 0;
  cudaDeviceProp properties{};
  cudaGetDevice(&card);
  cudaGetDeviceProperties(&properties, card);
  const int arch = 10 * properties.major + properties.minor;
  return fmt::format("Build for the {} with: make CUDA_ARCH={}{}", properties.name, arch,
                     arch == 90  ? "a"
                     : arch < 75 ? ", and an nvcc older than 13.0"
                                 : "");
}

}  // namespace

std::string Explain(cudaError_t status) {
  std::string words = cudaGetErrorString(status);
  switch (status) {
    case cudaErrorInsufficientDriver:
    case cudaErrorUnsupportedPtxVersion:
      return words + ". " + CureForDriver();
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorInvalidDeviceFunction:
      return words + ". " + CureForCard();
    case cudaErrorSystemDriverMismatch:
      return words + ". Restart the machine, as is needed after a driver's update";
    default:
      return words;
  }
}

}  // namespace doppio

#include "support/device-fixture.h"

#include <cstdlib>
#include <limits>

#include "cumatrix/ops/product-plan.h"

namespace doppio {

void DeviceTest::SetUp() {
  unsetenv("DOPPIO_USE_GPU");
  static const bool has_gpu = Device::HasGpu();
  if (GetParam() == "yes" && !has_gpu) {
    ASSERT_EQ(std::getenv("DOPPIO_REQUIRE_GPU"), nullptr) << "there is no GPU";
    GTEST_SKIP() << "there is no GPU";
  }
  Reopen({.precision = "fp32"});
}

bool DeviceTest::FusesMixed() {
  return !device().is_gpu() || HasOwnProducts(device().gpu_limits());
}

bool DeviceTest::HasMixed() {
  unsetenv("DOPPIO_PRECISION");
  if (!device().is_gpu() || Device({.use_gpu = "yes"}).precision() == Precision::kMixed)
    return true;
  SkipAPart("this GPU has neither mixed nor tf32");
  return false;
}

std::vector<std::string> DeviceTest::Precisions() {
  if (HasMixed()) return {"fp32", "mixed"};
  return {"fp32"};
}

void DeviceTest::Reopen(DeviceOptions options) {
  options.use_gpu = GetParam();
  options.num_threads = 2;
  device_ = std::make_unique<Device>(options);
}

MatrixView DeviceTest::Put(const Matrix& host) {
  const MatrixView view = Blank(host.rows(), host.cols());
  device().Run(CopyH2D{.from = host, .to = view});
  return view;
}

MatrixView DeviceTest::Blank(int rows, int cols) {
  CuMatrix& whole = kept_.emplace_back(device(), rows + 2, cols + 3);
  device().Run(Set{.value = std::numeric_limits<float>::quiet_NaN(), .y = whole});
  return whole.view().RowRange(1, rows).ColRange(1, cols);
}

Matrix RoundedToHost(Device& device, const MixedView& matrix) {
  BasicMatrix<Bf16> rounded(matrix.rows(), matrix.cols());
  device.Run(CopyD2H{.from = matrix.rounded(), .to = rounded});
  device.Synchronize();
  Matrix floats(matrix.rows(), matrix.cols());
  std::ranges::transform(rounded.values(), floats.values().begin(), ToFloat);
  return floats;
}

}  // namespace doppio

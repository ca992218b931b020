// Runs a test once on the CPU and once on the GPU.
#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <string>

#include "cumatrix/cu-matrix.h"
#include "support/sandbox.h"

namespace doppio {

/// The parameter is the value of --use-gpu. Without a GPU, its tests are reported as skipped,
/// or fail if DOPPIO_REQUIRE_GPU is set.
class DeviceTest : public SandboxTest, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override;

  /// In fp32, unless Reopen() says otherwise.
  Device& device() { return *device_; }
  void Reopen(DeviceOptions options);

  /// Has the test reported as skipped unless it fails, but lets it go on with what it can do.
  static void SkipAPart(const std::string& reason) { GTEST_SKIP() << reason; }
  /// Whether the device has mixed and tf32, as a T4 does not. If not, a part is skipped.
  bool HasMixed();
  /// Whether mixed precision has its fused ops. Code for Turing lacks them, even on a later card.
  bool FusesMixed();
  std::vector<std::string> Precisions();

  /// "--use-gpu=yes" or "--use-gpu=no".
  std::string GpuFlag() const { return "--use-gpu=" + GetParam(); }

  /// A copy on the device that lasts as long as the test. It lies inside a larger matrix of NaNs,
  /// so it is neither aligned nor contiguous, and reading beyond it spoils the result.
  MatrixView Put(const Matrix& host);
  VectorView PutRow(const Matrix& host) { return Put(host).Row(0); }
  /// Filled with NaNs, which show any element that an op leaves unwritten.
  MatrixView Blank(int rows, int cols);
  Matrix Get(ConstMatrixView matrix) { return ToHost(device(), matrix); }
  Matrix Get(ConstVectorView vector) { return Get(AsRow(vector)); }

 private:
  std::unique_ptr<Device> device_;
  std::vector<CuMatrix> kept_;
};

/// The rounded copy, as floats.
Matrix RoundedToHost(Device& device, const MixedView& matrix);

inline std::string DeviceName(const testing::TestParamInfo<std::string>& info) {
  return info.param == "yes" ? "Gpu" : "Cpu";
}

#define DOPPIO_ON_ALL_DEVICES(Suite) \
  INSTANTIATE_TEST_SUITE_P(Devices, Suite, testing::Values("no", "yes"), DeviceName)

}  // namespace doppio

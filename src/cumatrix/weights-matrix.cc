#include "cumatrix/weights-matrix.h"

namespace doppio {

WeightsMatrix::WeightsMatrix(Device& device, int rows, int cols, bool is_split) : device_(&device) {
  if (is_split && rows > 0 && cols > 0) {
    upper_ = BasicCuMatrix<Bf16>(device, rows, cols);
    lower_ = BasicCuMatrix<int16_t>(device, rows, cols);
  } else {
    floats_ = CuMatrix(device, rows, cols);
  }
}

void WeightsMatrix::Assign(ConstMatrixView host) {
  if (!is_split()) return device_->Run(CopyH2D{.from = host, .to = floats_.view()});
  BasicMatrix<Bf16> upper(host.rows(), host.cols());
  BasicMatrix<int16_t> lower(host.rows(), host.cols());
  for (int r = 0; r < host.rows(); ++r) {
    for (int c = 0; c < host.cols(); ++c) {
      const Halves halves = ToHalves(host(r, c));
      upper(r, c) = halves.upper;
      lower(r, c) = halves.lower;
    }
  }
  device_->Run(CopyH2D{.from = upper, .to = upper_.view()});
  device_->Run(CopyH2D{.from = lower, .to = lower_.view()});
}

Matrix WeightsMatrix::ToHost() const {
  if (!is_split()) return doppio::ToHost(*device_, floats_);
  BasicMatrix<Bf16> upper(upper_.rows(), upper_.cols());
  BasicMatrix<int16_t> lower(upper_.rows(), upper_.cols());
  device_->Run(CopyD2H{.from = upper_.view(), .to = upper});
  device_->Run(CopyD2H{.from = lower_.view(), .to = lower});
  device_->Synchronize();
  Matrix host(upper.rows(), upper.cols());
  std::ranges::transform(upper.values(), lower.values(), host.values().begin(),
                         [](Bf16 high, int16_t low) { return FromHalves({high, low}); });
  return host;
}

}  // namespace doppio

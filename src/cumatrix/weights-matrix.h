// The memory behind a WeightsView.
#pragma once

#include "cumatrix/cu-matrix.h"
#include "cumatrix/weights-view.h"

namespace doppio {

class WeightsMatrix {
 public:
  WeightsMatrix() = default;
  /// Filled with zeros. The device must outlive all use of it.
  WeightsMatrix(Device& device, int rows, int cols, bool is_split);

  WeightsView view() {
    return is_split() ? WeightsView(upper_, lower_) : WeightsView(floats_.view());
  }
  /// Empty if it is split.
  ConstMatrixView floats() const { return floats_; }

  /// These two may wait for the device. The shape must be this matrix's.
  void Assign(ConstMatrixView host);
  Matrix ToHost() const;

 private:
  bool is_split() const { return upper_.rows() > 0; }

  Device* device_ = nullptr;
  CuMatrix floats_;
  BasicCuMatrix<Bf16> upper_;
  BasicCuMatrix<int16_t> lower_;
};

}  // namespace doppio

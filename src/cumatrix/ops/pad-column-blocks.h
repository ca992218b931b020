#pragma once

#include "cumatrix/ops/op.h"

namespace doppio {

/// Copies x, whose columns are `count` blocks of one width, into y's as many wider blocks. The rest
/// of each is left as it is.
struct PadColumnBlocks {
  BasicMatrixView<const Bf16> x;
  int count;
  Bf16View y;

  std::string_view name() const { return "PadColumnBlocks"; }
  void Check() const {
    Require(count > 0 && x.cols() % count == 0 && y.cols() % count == 0 && x.cols() <= y.cols() &&
                x.rows() == y.rows(),
            "{} x {} can't be padded to {} x {} in {} blocks", x.rows(), x.cols(), y.rows(),
            y.cols(), count);
  }
  OpCost Cost() const { return {.bytes = 2 * x.bytes()}; }
  DOPPIO_HOST_DEVICE void Element(int r, int c) const {
    const int gap = (y.cols() - x.cols()) / count;
    y(r, c + c / (x.cols() / count) * gap).bits = x(r, c).bits;
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio

// Turns element-wise ops into the epilogues of products.
#pragma once

#include "cumatrix/cpu/blocked-product.h"
#include "cumatrix/cpu/loops.h"

namespace doppio {

/// Calls op.Take(r, c, sum) for each sum. `op` must outlive the result.
template <typename Op>
Epilogue EpilogueOf(const Op& op, const Epilogue::Matrices& touched = {}) {
  const auto take = [&op](int row, int col, ConstMatrixView sums) {
    ForEachIn(op, {0, sums.rows()}, [=](const Op& local, int r) {
      CpuTeam().ForEach(sums.cols(), [&](int c) { local.Take(row + r, col + c, sums(r, c)); });
    });
  };
  return {take, touched};
}

}  // namespace doppio

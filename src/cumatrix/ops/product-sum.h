// The product of a TDNN, which needs no spliced copy of its input. In time-major rows a time offset
// is an offset of rows, so the layer is a sum of products, one for each offset.
#pragma once

#include <optional>
#include <vector>

#include "cumatrix/gpu-limits.h"
#include "cumatrix/ops/add-mat-mat.h"
#include "cumatrix/ops/product-plan.h"
#include "cumatrix/ops/row-blocks.h"

namespace doppio {

/// a * b, which is added to the rows of the sum from `first_row` on.
struct ProductTerm {
  Factor a;
  Factor b;
  int first_row = 0;
};

struct ProductSum {
  int rows;
  int cols;
  std::vector<ProductTerm> terms;

  void Check() const {
    Require(!terms.empty(), "there are no terms");
    for (const auto& [a, b, first_row] : terms) {
      Require(a.cols() == b.rows() && b.cols() == cols && first_row >= 0 &&
                  first_row + a.rows() <= rows,
              "{} x {} times {} x {}, from row {} on, is no part of {} x {}", a.rows(), a.cols(),
              b.rows(), b.cols(), first_row, rows, cols);
    }
  }
};

/// How a GPU's own kernels run a ProductSum.
struct ProductSumPlan {
  static constexpr int kMostTerms = 8;
  static constexpr int kMostShallowSteps = 6;  // boxes of the depth

  bool is_shallow = false;  // see cuda/product-shallow.cu; the rest is for cuda/product-sum.cu
  ProductTile tile{kBlockRows, 128};
  int splits = 1;  // blocks that share a tile's depth
  int stages = 2;  // boxes of the depth that are in shared memory at a time
};

/// Nothing if neither kernel can run the sum with an epilogue of these operands.
std::optional<ProductSumPlan> PlanProductSum(const GpuLimits& limits, const ProductSum& sum,
                                             const BlockOperands& epilogue);

/// Has the effect of `then`, an op of row blocks, with the sum as its x. The sum never reaches
/// memory. It is for GPUs that have a plan for it; SumProductsThen() serves all devices.
template <typename Then>
struct FusedProductSum {
  ProductSum sum;
  Then then;
  ProductSumPlan plan;

  std::string_view name() const { return then.name_after_product(); }
  void Check() const {
    sum.Check();
    then.Check();
  }
  OpCost Cost() const {
    OpCost cost = then.Cost() + OpCost{.bytes = -then.x.bytes()};
    int64_t largest_a = 0;  // the terms' rows mostly overlap
    for (const ProductTerm& term : sum.terms) {
      cost = cost + OpCost{2 * term.a.size() * sum.cols, term.b.bytes()};
      largest_a = std::max(largest_a, term.a.bytes());
    }
    return cost + OpCost{.bytes = largest_a};
  }
  void RunCpu() const { Fail("the CPU adds the products up one by one"); }
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio

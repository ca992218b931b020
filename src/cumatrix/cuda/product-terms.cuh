// The view that the kernels of a ProductSum have of it.
#pragma once

#include <bit>

#include "cumatrix/cuda/product-pipeline.cuh"
#include "cumatrix/cuda/row-blocks.cuh"
#include "cumatrix/ops/product-sum.h"

namespace doppio {

static_assert(kWorkers == kBlockWarps * kWarpSize);

/// The depth runs through all terms in turn, and each term has its own factors. A time offset only
/// moves the rows that are asked for, and those beyond a factor arrive as zeros.
struct Terms : Depth {
  static constexpr int kMost = ProductSumPlan::kMostTerms;
  // NOLINTNEXTLINE(readability-identifier-naming): it hides Depth's
  static constexpr DepthRuns a_runs = kAlongRows;

  Source a[kMost];
  Source b[kMost];
  int first_row[kMost];
  int first_step[kMost + 1];
  int count;

  static Terms Of(const GpuLimits& limits, const ProductSum& sum, const ProductSumPlan& plan) {
    Terms terms{};
    int k = 0;
    for (const ProductTerm& term : sum.terms) {
      terms.a[k] = SourceOf(limits, term.a);
      terms.b[k] = SourceOf(limits, term.b);
      terms.first_row[k] = term.first_row;
      terms.steps += CeilDiv(term.a.cols(), kBox);
      terms.first_step[++k] = terms.steps;
    }
    terms.count = k;
    terms.b_runs = sum.terms.front().b.is_transposed() ? kAlongRows : kAcrossRows;
    terms.split_bits = std::countr_zero(static_cast<unsigned>(plan.splits));
    terms.stages = plan.stages;
    return terms;
  }

  __device__ void PrefetchDescriptions() const {
    for (int k = 0; k < count; ++k) {
      PrefetchDescription(a[k].map);
      PrefetchDescription(b[k].map);
    }
  }
  __device__ int TermOf(int step) const {
    int term = 0;
    while (step >= first_step[term + 1]) ++term;
    return term;
  }
  template <typename Tile>
  __device__ Slabs SlabsOf(int step) const {
    const int k = TermOf(step);
    const int depth = (step - first_step[k]) * kBox;
    return {{a[k], Tile::first_row() - first_row[k], depth},
            {b[k], Tile::first_col(), depth},
            first_step[k + 1]};
  }
  template <typename Tile>
  __device__ void Fetch(int step, typename Tile::Stage& stage, Barrier& filled) const {
    CopySlabs<Tile>(*this, step, stage, filled);
  }
};

/// See product-shallow.cu.
template <typename Op>
void LaunchShallow(CudaStream& stream, const Terms& terms, const Op& op);

}  // namespace doppio

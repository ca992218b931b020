// The CPU's loops for the three shapes of op (see ops/op.h): threads across rows or blocks of
// columns, and vector lanes along a row.
#pragma once

#include <omp.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>

#include "cumatrix/cpu/vectorize.h"
#include "cumatrix/ops/op.h"

namespace doppio {

/// Calls body(op, i) for each i < count. An op that touches few `elements` keeps to one thread,
/// because waking another takes longer than the work.
template <typename Op, typename Body>
void ParallelFor(const Op& op, int count, int64_t elements, const Body& body) {
  const auto run = [&](int64_t part, int64_t parts) {
    Vectorize([&] {
      const Op local = op;  // the compiler can see that no store changes this copy
      const int end = static_cast<int>(count * (part + 1) / parts);
      for (int i = static_cast<int>(count * part / parts); i < end; ++i) body(local, i);
    });
  };
  constexpr int64_t kWorthSharing = 1 << 15;
  if (elements < kWorthSharing) return run(0, 1);
#pragma omp parallel
  run(omp_get_thread_num(), omp_get_num_threads());
}

/// The vector lanes of one thread.
struct CpuTeam {
  template <typename Body>
  void ForEach(int count, const Body& body) const {
#pragma GCC ivdep
    for (int i = 0; i < count; ++i) body(i);
  }

  template <typename Body>
  void ForEach(int outer, int inner, const Body& body) const {
    for (int k = 0; k < outer; ++k) ForEach(inner, [&](int i) { body(k, i); });
  }

  template <typename Term>
  float Sum(int count, const Term& term) const {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int i = 0; i < count; ++i) sum += term(i);
    return sum;
  }

  template <typename Value>
  Maximum ArgMax(int count, const Value& value) const {
    float top = -std::numeric_limits<float>::infinity();
#pragma omp simd reduction(max : top)
    for (int i = 0; i < count; ++i) {
      const float candidate = value(i);
      top = candidate > top ? candidate : top;
    }
    int first = count;
#pragma omp simd reduction(min : first)
    for (int i = 0; i < count; ++i) {
      const int candidate = value(i) == top ? i : count;
      first = candidate < first ? candidate : first;
    }
    return {top, first < count ? first : 0};
  }

  template <typename Body>
  void Once(const Body& body) const {
    body();
  }
};

/// Calls op.Element(r, c) for each element of `shape`.
template <typename Op>
void ForEachElement(ConstMatrixView shape, const Op& op) {
  ParallelFor(op, shape.rows(), shape.size(), [cols = shape.cols()](const Op& local, int r) {
    CpuTeam().ForEach(cols, [&](int c) { local.Element(r, c); });
  });
}

/// Calls op.Row(team, r) for each row of `shape`.
template <typename Op>
void ForEachRow(ConstMatrixView shape, const Op& op) {
  ParallelFor(op, shape.rows(), shape.size(),
              [](const Op& local, int r) { local.Row(CpuTeam(), r); });
}

/// Calls op.Finish(c, the sum of op.Term(r, c) over r) for each column of `shape`.
template <typename Op>
void SumEachColumn(ConstMatrixView shape, const Op& op) {
  constexpr int kBlock = 128;
  const int blocks = (shape.cols() + kBlock - 1) / kBlock;
  ParallelFor(op, blocks, shape.size(), [shape](const Op& local, int block) {
    const int first = block * kBlock;
    const int count = std::min(shape.cols() - first, int{kBlock});
    std::array<float, kBlock> sums{};
    for (int r = 0; r < shape.rows(); ++r) {
      CpuTeam().ForEach(count, [&](int i) { sums[i] += local.Term(r, first + i); });
    }
    CpuTeam().ForEach(count, [&](int i) { local.Finish(first + i, sums[i]); });
  });
}

}  // namespace doppio

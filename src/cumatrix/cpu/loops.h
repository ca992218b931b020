// The CPU's loops for the three shapes of op (see ops/op.h): threads across rows or blocks of
// columns, and vector lanes along a row.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>

#include "cumatrix/cpu/instruction-set.h"
#include "cumatrix/cpu/threads.h"
#include "cumatrix/ops/op.h"

namespace doppio {

/// Calls body(op, i) for each i of the range, on this thread.
template <typename Op, typename Body>
void ForEachIn(const Op& op, Range range, const Body& body) {
  Vectorize([&] {
    // The compiler can see that no store changes these copies.
    const Op local = op;
    const Body local_body = body;
    for (int i = range.first, end = range.end(); i < end; ++i) local_body(local, i);
  });
}

/// Calls body(op, i) for each i < count, on as many threads as the `elements` are worth.
template <typename Op, typename Body>
void ParallelFor(const Op& op, int count, int64_t elements, const Body& body) {
  constexpr double kNanosecondsEach = 0.5;
  const int parts = ThreadsWorthUsing(kNanosecondsEach * elements);
  ForEachPart(parts, [&](int part) { ForEachIn(op, ShareOf(count, part, parts), body); });
}

/// The vector lanes of one thread.
struct CpuTeam {
  static constexpr int kLanes = 16;

  template <typename Body>
  void ForEach(int count, const Body& body) const {
    const int whole = count & -kLanes;
#pragma omp simd simdlen(kLanes)
    for (int i = 0; i < whole; ++i) body(i);
    if (whole == count) return;
    // In this form the rest becomes one more vector, with a mask.
#pragma omp simd simdlen(kLanes)
    for (int lane = 0; lane < kLanes; ++lane) {
      if (lane < count - whole) body(whole + lane);
    }
  }

  /// Calls body(k)(i).
  template <typename Body>
  void ForEach(int outer, int inner, const Body& body) const {
    for (int k = 0; k < outer; ++k) ForEach(inner, body(k));
  }

  /// Folds term(0) ... term(count - 1) into `none`, which must be neutral.
  template <typename T, typename Term, typename Combine>
  T Reduce(int count, T none, const Term& term, const Combine& combine) const {
    std::array<T, kLanes> lanes;
    lanes.fill(none);
    const int whole = count & -kLanes;
    for (int first = 0; first < whole; first += kLanes) {
#pragma omp simd simdlen(kLanes)
      for (int i = 0; i < kLanes; ++i) lanes[i] = combine(lanes[i], term(first + i));
    }
    if (whole < count) {
#pragma omp simd simdlen(kLanes)
      for (int i = whole; i < whole + kLanes; ++i) {
        lanes[i - whole] = combine(lanes[i - whole], i < count ? term(i) : none);
      }
    }
    return Fold(lanes, combine);
  }

  template <typename Term>
  float Sum(int count, const Term& term) const {
    return Reduce(count, 0.0F, term, [](float a, float b) { return a + b; });
  }

  template <typename Value>
  Maximum ArgMax(int count, const Value& value) const {
    const float top = Reduce(count, -std::numeric_limits<float>::infinity(), value,
                             [](float a, float b) { return b > a ? b : a; });
    const int first = Reduce(
        count, count, [&](int i) { return value(i) == top ? i : count; },
        [](int a, int b) { return b < a ? b : a; });
    return {top, first < count ? first : 0};
  }

  template <typename Body>
  void Once(const Body& body) const {
    body();
  }

 private:
  /// As a tree, which is a few vector instructions.
  template <typename T, size_t kSize, typename Combine>
  static T Fold(const std::array<T, kSize>& values, const Combine& combine) {
    if constexpr (kSize == 1) {
      return values[0];
    } else {
      std::array<T, kSize / 2> half;
#pragma omp simd
      for (size_t i = 0; i < kSize / 2; ++i) half[i] = combine(values[i], values[i + kSize / 2]);
      return Fold(half, combine);
    }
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
  const int blocks = CeilDiv(shape.cols(), kBlock);
  ParallelFor(op, blocks, shape.size(), [shape](const Op& local, int block) {
    const int first = block * kBlock;
    const int count = std::min(shape.cols() - first, int{kBlock});
    std::array<decltype(local.Term(0, 0)), kBlock> sums{};
    for (int r = 0; r < shape.rows(); ++r) {
      CpuTeam().ForEach(count, [&](int i) { sums[i] += local.Term(r, first + i); });
    }
    CpuTeam().ForEach(count, [&](int i) { local.Finish(first + i, sums[i]); });
  });
}

}  // namespace doppio

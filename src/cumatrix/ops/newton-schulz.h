// Muon's ops (Jordan et al., 2024). Newton-Schulz iterations bring every singular value of a matrix
// near 1. Matrices of one shape lie in a stack, one below the other, so that an op serves them all.
#pragma once

#include "cumatrix/ops/add-mat-mat.h"
#include "cumatrix/scalar-math.h"

namespace doppio {

/// Adds a gradient to its running mean, and looks one step ahead.
struct NesterovMomentum {
  ConstMatrixView gradient;
  const float* scale;  // of the gradient, on the device
  float momentum;
  MatrixView mean;
  MatrixView ahead;

  std::string_view name() const { return "NesterovMomentum"; }
  void Check() const {
    RequireSameShape("gradient", gradient, "mean", mean);
    RequireSameShape("gradient", gradient, "ahead", ahead);
  }
  OpCost Cost() const { return {.flops = 5 * mean.size(), .bytes = 4 * mean.bytes()}; }
  DOPPIO_HOST_DEVICE void Element(int r, int c) const {
    const float share = (1 - momentum) * *scale * gradient(r, c);
    const float next = momentum * mean(r, c) + share;
    mean(r, c) = next;
    ahead(r, c) = momentum * next + share;
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// c = a * b, for each matrix of three stacks of floats.
struct StackedProducts {
  int count;
  ConstMatrixView a;
  bool transposes_a = false;
  ConstMatrixView b;
  bool transposes_b = false;
  MatrixView c;

  std::string_view name() const { return "StackedProducts"; }
  void Check() const {
    Require(count > 0 && a.rows() % count == 0 && b.rows() % count == 0 && c.rows() % count == 0,
            "the stacks can't hold {} matrices each", count);
    Product(0).Check();
  }
  OpCost Cost() const {
    const OpCost one = Product(0).Cost();
    return {.flops = count * one.flops, .bytes = count * one.bytes};
  }
  AddMatMat Product(int i) const {
    const auto part = [&](auto stack) {
      return stack.RowRange(i * (stack.rows() / count), stack.rows() / count);
    };
    return {.a = transposes_a ? Transposed(part(a)) : part(a),
            .b = transposes_b ? Transposed(part(b)) : part(b),
            .c = part(c)};
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

/// With gram = x x', an iteration replaces x by z x, where z = a I + b gram + c gram^2. The
/// coefficients raise small singular values quickly, and leave all between 0.68 and 1.2. The first
/// iteration also scales x, so that none is above 1.
struct NewtonSchulzFactor {
  ConstMatrixView gram;  // these three are stacks of square matrices
  ConstMatrixView gram_squared;
  MatrixView z;
  bool is_first;

  std::string_view name() const { return "NewtonSchulzFactor"; }
  void Check() const {
    RequireSameShape("gram", gram, "z", z);
    RequireSameShape("gram_squared", gram_squared, "z", z);
  }
  OpCost Cost() const { return {.flops = 5 * z.size(), .bytes = 3 * z.bytes()}; }
  template <typename Team>
  DOPPIO_HOST_DEVICE void Row(Team team, int r) const {
    constexpr float kA = 3.4445F, kB = -4.7750F, kC = 2.0315F;
    constexpr float kLeastTrace = 1e-30F;  // for a gradient of 0
    const int n = z.cols();
    const int diagonal = r % n;
    // The trace of gram^2 is the sum of the singular values to the fourth.
    const float trace =
        is_first ? team.Sum(n, [&](int i) { return gram_squared(r - diagonal + i, i); }) : 1;
    const float of_gram = 1 / sqrtf(trace + kLeastTrace);
    const float of_x = sqrtf(of_gram);
    team.ForEach(n, [&](int c) {
      z(r, c) = of_x * ((c == diagonal ? kA : 0) +
                        of_gram * (kB * gram(r, c) + kC * of_gram * gram_squared(r, c)));
    });
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio

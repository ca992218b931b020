// Public header. The matrix product.
#pragma once

#include <concepts>
#include <cstddef>

#include "cumatrix/ops/op.h"
#include "cumatrix/weights-view.h"

namespace doppio {

/// A factor of a product: a matrix of floats or of Bf16, perhaps transposed.
class Factor {
 public:
  Factor() = default;
  Factor(Bf16View matrix) : Factor(matrix, true) {}

  template <typename M>
    requires std::convertible_to<const M&, ConstMatrixView>
  Factor(const M& matrix) : Factor(static_cast<ConstMatrixView>(matrix), false) {}

  /// Takes the rounded copy if there is one.
  Factor(const MixedView& matrix)
      : Factor(matrix.has_rounded() ? Factor(matrix.rounded()) : Factor(matrix.values())) {}

  Factor(const WeightsView& weights)
      : Factor(weights.is_split() ? Factor(weights.upper()) : Factor(weights.floats())) {}

  friend Factor Transposed(Factor factor);

  /// The shape after transposing.
  int rows() const { return is_transposed_ ? stored_cols_ : stored_rows_; }
  int cols() const { return is_transposed_ ? stored_rows_ : stored_cols_; }
  int64_t size() const { return int64_t{rows()} * cols(); }
  int64_t bytes() const { return size() * element_bytes(); }
  bool is_bf16() const { return is_bf16_; }
  bool is_transposed() const { return is_transposed_; }

  /// Both count after transposing.
  Factor RowRange(int first, int count) const {
    Factor part = *this;
    const int64_t skipped = is_transposed_ ? first : int64_t{first} * stride_;
    part.data_ = static_cast<const std::byte*>(data_) + skipped * element_bytes();
    (is_transposed_ ? part.stored_cols_ : part.stored_rows_) = count;
    return part;
  }
  Factor ColRange(int first, int count) const {
    return Transposed(Transposed(*this).RowRange(first, count));
  }

  /// The matrix as it lies in memory. T must match is_bf16().
  template <typename T>
  DOPPIO_HOST_DEVICE BasicMatrixView<const T> stored() const {
    return {static_cast<const T*>(data_), stored_rows_, stored_cols_, stride_};
  }
  const void* data() const { return data_; }
  int stride() const { return stride_; }

 private:
  template <typename T>
  Factor(BasicMatrixView<T> matrix, bool is_bf16)
      : data_(matrix.data()),
        stored_rows_(matrix.rows()),
        stored_cols_(matrix.cols()),
        stride_(matrix.stride()),
        is_bf16_(is_bf16) {}

  int element_bytes() const { return is_bf16_ ? sizeof(Bf16) : sizeof(float); }

  const void* data_ = nullptr;
  int stored_rows_ = 0;
  int stored_cols_ = 0;
  int stride_ = 0;
  bool is_bf16_ = false;
  bool is_transposed_ = false;
};

inline Factor Transposed(Factor factor) {
  factor.is_transposed_ = !factor.is_transposed_;
  return factor;
}

/// What AddMatMat does with each of its sums.
struct StoreProduct {
  float alpha = 1;
  float beta = 0;
  MixedView c;

  DOPPIO_HOST_DEVICE void Take(int row, int col, float sum) const {
    c.Store(row, col, beta == 0 ? alpha * sum : alpha * sum + beta * c(row, col));
  }
};

/// c = alpha * a * b + beta * c, summed in fp32.
struct AddMatMat {
  float alpha = 1;
  Factor a;
  Factor b;
  float beta = 0;
  MixedView c;  // Internal: with beta 0, our own GPU kernels take one that is RoundedOnly()
  Factor next;  // a hint: the next product's weights, which a GPU can then fetch early

  std::string_view name() const { return "AddMatMat"; }
  void Check() const {
    Require(a.cols() == b.rows() && a.rows() == c.rows() && b.cols() == c.cols(),
            "a is {} x {} and b is {} x {}, but c is {} x {}", a.rows(), a.cols(), b.rows(),
            b.cols(), c.rows(), c.cols());
    const auto is_c = [&](const Factor& factor) {
      return factor.size() > 0 &&
             (factor.data() == c.data() || factor.data() == c.rounded().data());
    };
    Require(c.empty() || (!is_c(a) && !is_c(b)), "c can't be a or b");
    Require(c.empty() || a.is_bf16() == b.is_bf16(), "only one of a and b is bfloat16");
  }
  OpCost Cost() const {
    const int64_t written =
        c.has_rounded() && !c.has_floats() ? c.rounded().bytes() : c.stored_bytes();
    return {.flops = 2 * c.size() * a.cols(),
            .bytes = a.bytes() + b.bytes() + (beta == 0 ? 0 : c.bytes()) + written};
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio

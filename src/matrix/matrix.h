// Public header. Matrices and vectors in host memory.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "matrix/matrix-view.h"

namespace doppio {

/// Owns rows x cols elements, stored by rows without gaps.
template <typename T>
class BasicMatrix {
 public:
  BasicMatrix() = default;

  /// Filled with zeros.
  BasicMatrix(int rows, int cols) : rows_(rows), cols_(cols), values_(size_t(rows) * cols) {}

  /// Takes over rows x cols values.
  BasicMatrix(int rows, int cols, std::vector<T> values)
      : rows_(rows), cols_(cols), values_(std::move(values)) {}

  /// Copies what `source` shows.
  explicit BasicMatrix(BasicMatrixView<const T> source)
      : BasicMatrix(source.rows(), source.cols()) {
    for (int r = 0; r < rows_; ++r) std::ranges::copy(source.Row(r), Row(r).begin());
  }

  int rows() const { return rows_; }
  int cols() const { return cols_; }
  bool empty() const { return values_.empty(); }

  /// All elements, row after row.
  std::span<T> values() { return values_; }
  std::span<const T> values() const { return values_; }

  BasicMatrixView<T> view() { return {values_.data(), rows_, cols_, cols_}; }
  BasicMatrixView<const T> view() const { return {values_.data(), rows_, cols_, cols_}; }
  operator BasicMatrixView<T>() { return view(); }
  operator BasicMatrixView<const T>() const { return view(); }

  T& operator()(int r, int c) { return view()(r, c); }
  const T& operator()(int r, int c) const { return view()(r, c); }
  std::span<T> Row(int r) { return view().Row(r); }
  std::span<const T> Row(int r) const { return view().Row(r); }

  bool operator==(const BasicMatrix&) const = default;

 private:
  int rows_ = 0;
  int cols_ = 0;
  std::vector<T> values_;
};

using Matrix = BasicMatrix<float>;
using DoubleMatrix = BasicMatrix<double>;
using Vector = std::vector<float>;

struct MatrixIndex {
  int row;
  int col;
};

/// The first element that is NaN or infinite, if there is one.
inline std::optional<MatrixIndex> FindNonFinite(ConstMatrixView matrix) {
  const auto is_bad = [](float value) { return !std::isfinite(value); };
  // Long runs without an early exit let the loop be vectorised.
  const int run_rows = matrix.stride() == matrix.cols() ? matrix.rows() : 1;
  for (int r = 0; r < matrix.rows(); r += run_rows) {
    const ConstVectorView run(matrix.Row(r).data(), size_t(run_rows) * matrix.cols());
    int bad = 0;
    for (const float value : run) bad |= static_cast<int>(is_bad(value));
    if (bad == 0) continue;
    const int64_t at = std::ranges::find_if(run, is_bad) - run.begin();
    return MatrixIndex{r + int(at / matrix.cols()), int(at % matrix.cols())};
  }
  return std::nullopt;
}

}  // namespace doppio

// Public header. Views of matrices and vectors that someone else owns.
#pragma once

#include <cstdint>
#include <span>
#include <type_traits>

#include "base/host-device.h"

namespace doppio {

/// rows x cols elements stored by rows, `stride` elements apart. Rows are frames. A view is cheap
/// to copy and may point into host or device memory; it checks no index.
template <typename T>
class BasicMatrixView {
 public:
  BasicMatrixView() = default;
  DOPPIO_HOST_DEVICE BasicMatrixView(T* data, int rows, int cols, int stride)
      : data_(data), rows_(rows), cols_(cols), stride_(stride) {}

  /// A view of T is also a view of const T.
  template <typename U>
    requires std::is_same_v<T, const U>
  DOPPIO_HOST_DEVICE BasicMatrixView(const BasicMatrixView<U>& other)
      : BasicMatrixView(other.data(), other.rows(), other.cols(), other.stride()) {}

  DOPPIO_HOST_DEVICE T* data() const { return data_; }
  DOPPIO_HOST_DEVICE int rows() const { return rows_; }
  DOPPIO_HOST_DEVICE int cols() const { return cols_; }
  DOPPIO_HOST_DEVICE int stride() const { return stride_; }
  DOPPIO_HOST_DEVICE int64_t size() const { return int64_t{rows_} * cols_; }
  DOPPIO_HOST_DEVICE int64_t bytes() const { return size() * int64_t{sizeof(T)}; }
  DOPPIO_HOST_DEVICE bool empty() const { return rows_ == 0 || cols_ == 0; }

  DOPPIO_HOST_DEVICE T& operator()(int r, int c) const { return data_[int64_t{r} * stride_ + c]; }

  std::span<T> Row(int r) const { return {data_ + int64_t{r} * stride_, size_t(cols_)}; }

  DOPPIO_HOST_DEVICE BasicMatrixView RowRange(int first, int count) const {
    return {data_ + int64_t{first} * stride_, count, cols_, stride_};
  }
  DOPPIO_HOST_DEVICE BasicMatrixView ColRange(int first, int count) const {
    return {data_ + first, rows_, count, stride_};
  }

 private:
  T* data_ = nullptr;
  int rows_ = 0;
  int cols_ = 0;
  int stride_ = 0;
};

using MatrixView = BasicMatrixView<float>;
using ConstMatrixView = BasicMatrixView<const float>;
using VectorView = std::span<float>;
using ConstVectorView = std::span<const float>;

/// A vector as a matrix of one row.
template <typename T>
BasicMatrixView<T> AsRow(std::span<T> vector) {
  const int size = static_cast<int>(vector.size());
  return {vector.data(), 1, size, size};
}

}  // namespace doppio

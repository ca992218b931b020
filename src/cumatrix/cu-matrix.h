// Public header. Arrays and matrices in a device's memory. Ops see them as views; the host must
// not touch their elements.
#pragma once

#include <algorithm>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/integers.h"
#include "cumatrix/device.h"
#include "cumatrix/mixed-view.h"
#include "cumatrix/ops/arithmetic.h"
#include "cumatrix/ops/copy.h"
#include "matrix/matrix.h"

namespace doppio {

template <typename T>
  requires std::is_trivially_copyable_v<T>
class CuArray {
 public:
  CuArray() = default;

  /// Filled with zeros.
  CuArray(Device& device, size_t size)
      : buffer_(device.Allocate(Memory::kDevice, size * sizeof(T))), size_(size) {
    device.Run(SetZero{view()});
  }

  CuArray(Device& device, std::span<const T> host) : CuArray(device, host.size()) {
    device.Run(CopyH2D{.from = host, .to = view()});
  }

  size_t size() const { return buffer_ ? size_ : 0; }
  T* data() { return reinterpret_cast<T*>(buffer_.get()); }
  const T* data() const { return reinterpret_cast<const T*>(buffer_.get()); }

  std::span<T> view() { return {data(), size()}; }
  std::span<const T> view() const { return {data(), size()}; }
  operator std::span<T>() { return view(); }
  operator std::span<const T>() const { return view(); }

 private:
  Buffer buffer_;
  size_t size_ = 0;
};

using CuVector = CuArray<float>;

/// The elements from one row of a matrix to the next. It is a multiple of 8.
int PaddedStride(const Device& device, int cols);

template <typename T>
class BasicCuMatrix {
 public:
  BasicCuMatrix() = default;

  /// Filled with zeros.
  BasicCuMatrix(Device& device, int rows, int cols)
      : rows_(rows),
        cols_(cols),
        stride_(PaddedStride(device, cols)),
        elements_(device, CheckedSize()) {}

  BasicCuMatrix(Device& device, BasicMatrixView<const T> host)
      : BasicCuMatrix(device, host.rows(), host.cols()) {
    device.Run(CopyH2D{.from = host, .to = view()});
  }

  BasicCuMatrix(BasicCuMatrix&& other) noexcept { *this = std::move(other); }
  /// Leaves `other` without rows.
  BasicCuMatrix& operator=(BasicCuMatrix&& other) noexcept {
    rows_ = std::exchange(other.rows_, 0);
    cols_ = other.cols_;
    stride_ = other.stride_;
    elements_ = std::move(other.elements_);
    return *this;
  }

  int rows() const { return rows_; }
  int cols() const { return cols_; }

  BasicMatrixView<T> view() { return {elements_.data(), rows_, cols_, stride_}; }
  BasicMatrixView<const T> view() const { return {elements_.data(), rows_, cols_, stride_}; }
  operator BasicMatrixView<T>() { return view(); }
  operator BasicMatrixView<const T>() const { return view(); }

 private:
  size_t CheckedSize() const {
    Require(rows_ >= 0 && cols_ >= 0, "a matrix can't be {} x {}", rows_, cols_);
    return static_cast<size_t>(rows_) * stride_;
  }

  int rows_ = 0;
  int cols_ = 0;
  int stride_ = 0;
  CuArray<T> elements_;
};

using CuMatrix = BasicCuMatrix<float>;

/// The memory behind a MixedView.
class MixedMatrix {
 public:
  MixedMatrix() = default;
  MixedMatrix(Device& device, int rows, int cols, bool with_rounded) : values_(device, rows, cols) {
    if (with_rounded) rounded_ = BasicCuMatrix<Bf16>(device, rows, cols);
  }

  MixedView view() { return {values_.view(), rounded_.view()}; }
  ConstMatrixView values() const { return values_; }

 private:
  CuMatrix values_;
  BasicCuMatrix<Bf16> rounded_;
};

/// Call this after an op that writes floats alone, such as a copy.
inline void UpdateRounded(Device& device, const MixedView& matrix) {
  if (matrix.has_rounded()) device.Run(RoundToBf16{matrix});
}

/// Copies within the device.
inline void CopyAndRound(Device& device, ConstMatrixView from, const MixedView& to) {
  device.Run(CopyD2D{.from = from, .to = to});
  UpdateRounded(device, to);
}

/// Copies from the device, and waits for it.
inline Matrix ToHost(Device& device, ConstMatrixView matrix) {
  Matrix host(matrix.rows(), matrix.cols());
  device.Run(CopyD2H{.from = matrix, .to = host});
  device.Synchronize();
  return host;
}

template <typename T>
std::vector<T> ToHost(Device& device, const CuArray<T>& array) {
  std::vector<T> host(array.size());
  device.Run(CopyD2H{.from = array, .to = std::span(host)});
  device.Synchronize();
  return host;
}

}  // namespace doppio

// Public header. Ops that move or clear bytes, whatever they stand for.
#pragma once

#include <cstddef>
#include <span>

#include "cumatrix/ops/op.h"

namespace doppio {

/// The bytes of a matrix or an array. Byte is std::byte or const std::byte.
template <typename Byte>
struct BasicRegion {
  template <typename T>
  BasicRegion(BasicMatrixView<T> matrix)
      : data(reinterpret_cast<Byte*>(matrix.data())),
        rows(matrix.rows()),
        row_bytes(matrix.cols() * sizeof(T)),
        stride_bytes(matrix.stride() * sizeof(T)) {}

  template <typename T>
  BasicRegion(std::span<T> array)
      : data(reinterpret_cast<Byte*>(array.data())),
        rows(1),
        row_bytes(array.size_bytes()),
        stride_bytes(row_bytes) {}

  template <typename Owner>
    requires requires(Owner& owner) { owner.view(); }
  BasicRegion(Owner& owner) : BasicRegion(owner.view()) {}

  int64_t bytes() const { return static_cast<int64_t>(rows * row_bytes); }
  bool is_contiguous() const { return rows == 1 || row_bytes == stride_bytes; }

  Byte* data;
  size_t rows;
  size_t row_bytes;
  size_t stride_bytes;
};

using Region = BasicRegion<std::byte>;
using ConstRegion = BasicRegion<const std::byte>;

enum class CopyDirection { kHostToDevice, kDeviceToHost, kDeviceToDevice };

/// to = from. Ordinary host memory may be reused once Run() returns, and a PinnedVector once a
/// Fence is passed. What is copied to the host may be read after a Fence or Synchronize().
template <CopyDirection kDirection>
struct Copy {
  ConstRegion from;
  Region to;

  std::string_view name() const {
    return kDirection == CopyDirection::kHostToDevice   ? kUploadRow
           : kDirection == CopyDirection::kDeviceToHost ? kDownloadRow
                                                        : "CopyFromMatD2D";
  }
  void Check() const {
    Require(from.rows == to.rows && from.row_bytes == to.row_bytes,
            "from has {} rows of {} bytes but to has {} of {}", from.rows, from.row_bytes, to.rows,
            to.row_bytes);
  }
  /// Bytes cross the bus once, but the device's memory twice.
  OpCost Cost() const {
    return {.bytes = (kDirection == CopyDirection::kDeviceToDevice ? 2 : 1) * to.bytes()};
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

using CopyH2D = Copy<CopyDirection::kHostToDevice>;
using CopyD2H = Copy<CopyDirection::kDeviceToHost>;
using CopyD2D = Copy<CopyDirection::kDeviceToDevice>;

struct SetZero {
  Region y;

  std::string_view name() const { return "SetZero"; }
  void Check() const {}
  OpCost Cost() const { return {.bytes = y.bytes()}; }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio

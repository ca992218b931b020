// Public header. Matrices that have a 16-bit copy for the tensor cores.
#pragma once

#include <bit>
#include <concepts>
#include <cstdint>

#include "matrix/matrix-view.h"

namespace doppio {

/// bfloat16: the upper half of a float.
struct Bf16 {
  uint16_t bits;
};

/// Rounds to nearest, ties to even.
DOPPIO_HOST_DEVICE inline Bf16 ToBf16(float value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  Bf16 result{};
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(result.bits) : "f"(value));
  return result;
#else
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t rounded = bits + 0x7fff + ((bits >> 16) & 1);
  const bool is_nan = (bits & 0x7fffffff) > 0x7f800000;  // the carry could make a number of it
  return {static_cast<uint16_t>(is_nan ? 0x7fc0 : rounded >> 16)};
#endif
}

DOPPIO_HOST_DEVICE inline float ToFloat(Bf16 value) {
  return std::bit_cast<float>(uint32_t{value.bits} << 16);
}

using Bf16View = BasicMatrixView<Bf16>;

/// A matrix of floats and, if a product will read it in mixed precision, its rounded copy. An op
/// whose output is declared as a MixedView keeps the two in step, which saves a pass over the
/// matrix. The others (such as the copies, SetZero, ApplyLog and SpecAugment) write the floats
/// alone.
class MixedView : public MatrixView {
 public:
  MixedView() = default;
  MixedView(MatrixView values, Bf16View rounded) : MatrixView(values), rounded_(rounded) {}

  /// Any matrix will do, and has no copy.
  template <typename M>
    requires std::convertible_to<M, MatrixView> &&
             (!std::same_as<std::remove_cvref_t<M>, MixedView>)
  MixedView(M&& values)  // NOLINT(bugprone-forwarding-reference-overload): constrained above
      : MatrixView(static_cast<MatrixView>(values)) {}

  /// Internal. A matrix that is kept in 16 bits alone. Only products, and ops that say so, take it.
  static MixedView RoundedOnly(Bf16View rounded) {
    return {MatrixView(nullptr, rounded.rows(), rounded.cols(), 0), rounded};
  }

  DOPPIO_HOST_DEVICE bool has_floats() const { return stride() != 0; }
  DOPPIO_HOST_DEVICE bool has_rounded() const { return rounded_.data() != nullptr; }
  DOPPIO_HOST_DEVICE Bf16View rounded() const { return rounded_; }
  MatrixView values() const { return *this; }

  /// What one Store() to every element moves.
  int64_t stored_bytes() const { return bytes() + rounded_.bytes(); }

  DOPPIO_HOST_DEVICE void Store(int r, int c, float value) const {
    (*this)(r, c) = value;
    if (has_rounded()) rounded_(r, c) = ToBf16(value);
  }

  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): these keep the copy.
  MixedView RowRange(int first, int count) const {
    return {values().RowRange(first, count),
            has_rounded() ? rounded_.RowRange(first, count) : Bf16View()};
  }
  MixedView ColRange(int first, int count) const {
    return {values().ColRange(first, count),
            has_rounded() ? rounded_.ColRange(first, count) : Bf16View()};
  }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)

 private:
  Bf16View rounded_;
};

}  // namespace doppio

// Public header. A model's values as ops see them. Internal, but for making one of a MatrixView.
#pragma once

#include "cumatrix/mixed-view.h"

namespace doppio {

/// A float in two halves of 16 bits. The upper one is the float rounded to bfloat16, with ties away
/// from zero, and the lower one is the signed rest. Together they give back every bit.
struct Halves {
  Bf16 upper;
  int16_t lower;
};

DOPPIO_HOST_DEVICE inline Halves ToHalves(float value) {
  // Rounding could carry out of a NaN's bits, and make a number of it.
  const uint32_t bits = value != value
                            ? 0x7fc00000
                            : std::bit_cast<uint32_t>(value);  // NOLINT(misc-redundant-expression)
  return {{static_cast<uint16_t>((bits + 0x8000) >> 16)}, static_cast<int16_t>(bits)};
}

DOPPIO_HOST_DEVICE inline float FromHalves(Halves halves) {
  return std::bit_cast<float>((uint32_t{halves.upper.bits} << 16) + halves.lower);
}

/// A matrix of floats, which is split into two of their Halves if a product reads it in mixed
/// precision. An update then moves 8 bytes for each weight, where floats with a rounded copy
/// need 10.
class WeightsView {
 public:
  WeightsView() = default;
  WeightsView(MatrixView floats) : floats_(floats) {}
  WeightsView(Bf16View upper, BasicMatrixView<int16_t> lower)
      : floats_(nullptr, upper.rows(), upper.cols(), 0), upper_(upper), lower_(lower) {}
  WeightsView(const MixedView&) = delete;  // its copy would go stale

  DOPPIO_HOST_DEVICE bool is_split() const { return upper_.data() != nullptr; }
  /// Without data if it is split, and the other two if it is not.
  DOPPIO_HOST_DEVICE MatrixView floats() const { return floats_; }
  DOPPIO_HOST_DEVICE Bf16View upper() const { return upper_; }
  DOPPIO_HOST_DEVICE BasicMatrixView<int16_t> lower() const { return lower_; }

  /// For what needs a view only for its rows() and cols().
  DOPPIO_HOST_DEVICE ConstMatrixView shape() const { return floats_; }
  DOPPIO_HOST_DEVICE int rows() const { return floats_.rows(); }
  DOPPIO_HOST_DEVICE int cols() const { return floats_.cols(); }
  int64_t size() const { return floats_.size(); }
  int64_t bytes() const { return floats_.bytes(); }

  DOPPIO_HOST_DEVICE float operator()(int r, int c) const {
    return is_split() ? FromHalves({upper_(r, c), lower_(r, c)}) : floats_(r, c);
  }
  DOPPIO_HOST_DEVICE void Store(int r, int c, float value) const {
    if (is_split()) {
      const Halves halves = ToHalves(value);
      upper_(r, c).bits = halves.upper.bits;  // GCC vectorises no copy of a struct
      lower_(r, c) = halves.lower;
    } else {
      floats_(r, c) = value;
    }
  }

 private:
  MatrixView floats_;
  Bf16View upper_;
  BasicMatrixView<int16_t> lower_;
};

}  // namespace doppio

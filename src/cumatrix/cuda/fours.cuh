// Loads and stores of four neighbouring columns at a time, which are accesses of 16 bytes.
#pragma once

#include <bit>

#include "cumatrix/weights-view.h"

namespace doppio {

template <typename T>
struct alignas(4 * sizeof(T)) FourOf {
  T values[4];

  __device__ T& operator[](int i) { return values[i]; }
  __device__ T operator[](int i) const { return values[i]; }
};
using FourFloats = FourOf<float>;

/// Between four floats and four bfloat16 in two registers.
__device__ inline uint2 Pack(FourFloats x) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  uint2 packed;
  asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(packed.x) : "f"(x[0]), "f"(x[1]));
  asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(packed.y) : "f"(x[2]), "f"(x[3]));
  return packed;
#else
  return std::bit_cast<uint2>(FourOf<Bf16>{ToBf16(x[0]), ToBf16(x[1]), ToBf16(x[2]), ToBf16(x[3])});
#endif
}
__device__ inline FourFloats Unpack(uint2 packed) {
  return {__uint_as_float(packed.x << 16), __uint_as_float(packed.x & 0xffff0000),
          __uint_as_float(packed.y << 16), __uint_as_float(packed.y & 0xffff0000)};
}

/// Whether every fourth column can start one access.
template <typename T>
bool HasAlignedFours(BasicMatrixView<T> matrix) {
  return reinterpret_cast<uintptr_t>(matrix.data()) % (4 * sizeof(T)) == 0 &&
         (matrix.stride() % 4 == 0 || matrix.rows() == 1);
}
inline bool HasAlignedFours(const MixedView& matrix) {
  return HasAlignedFours(matrix.values()) && HasAlignedFours(matrix.rounded());
}

inline bool HasAlignedFours(const WeightsView& matrix) {
  return HasAlignedFours(matrix.floats()) && HasAlignedFours(matrix.upper()) &&
         HasAlignedFours(matrix.lower());
}

/// The four columns from `first`, which divides by 4, or as many of them as there are.
class Columns {
 public:
  /// `are_aligned` speaks for all matrices that this will be used on.
  __device__ Columns(int first, int cols, bool are_aligned)
      : first_(first), count_(cols - first), are_whole_(are_aligned && count_ >= 4) {}

  /// For a caller that knows them to be there and aligned. Their accesses then have no branches.
  __device__ static Columns Whole(int first) { return Columns(first); }

  __device__ int first() const { return first_; }
  __device__ bool are_whole() const { return are_whole_; }
  __device__ bool empty() const { return count_ <= 0; }

  /// Missing columns are `missing`.
  template <typename T>
  __device__ FourOf<T> Load(const T* row, T missing = {}) const {
    if (are_whole_) return reinterpret_cast<const FourOf<T>&>(row[first_]);
    FourOf<T> four;
#pragma unroll
    for (int i = 0; i < 4; ++i) four[i] = i < count_ ? row[first_ + i] : missing;
    return four;
  }
  /// Four values of 16 bits. As those they would be unpacked at once, which waits for the load.
  __device__ uint2 LoadPacked(const void* row) const {
    const auto* values = static_cast<const uint16_t*>(row);
    if (are_whole_) return reinterpret_cast<const uint2&>(values[first_]);
    return std::bit_cast<uint2>(Load(values));
  }
  __device__ FourFloats Load(ConstMatrixView matrix, int r) const { return Load(&matrix(r, 0)); }

  template <typename T>
  __device__ void Store(T* row, FourOf<T> four) const {
    if (are_whole_) {
      reinterpret_cast<FourOf<T>&>(row[first_]) = four;
      return;
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (i < count_) row[first_ + i] = four[i];
    }
  }
  /// For what nothing will read soon, so that the cache drops it first.
  __device__ void StoreForLater(int16_t* row, FourOf<int16_t> four) const {
    if (!are_whole_) return Store(row, four);
    const auto [low, high] = std::bit_cast<uint2>(four);
    asm volatile("st.global.cs.v2.u32 [%0], {%1, %2};" ::"l"(&row[first_]), "r"(low), "r"(high)
                 : "memory");
  }
  __device__ void StoreAs(float* row, FourFloats x) const { Store(row, x); }
  __device__ void StoreAs(Bf16* row, FourFloats x) const {
    Store(row, std::bit_cast<FourOf<Bf16>>(Pack(x)));
  }
  __device__ void StoreRounded(const MixedView& matrix, int r, FourFloats x) const {
    StoreAs(&matrix.rounded()(r, 0), x);
  }
  __device__ void Store(const MixedView& matrix, int r, FourFloats x) const {
    Store(&matrix(r, 0), x);
    if (matrix.has_rounded()) StoreRounded(matrix, r, x);
  }

 private:
  __device__ explicit Columns(int first) : first_(first), count_(4), are_whole_(true) {}

  int first_;
  int count_;
  bool are_whole_;
};

/// Four weights as they were loaded. Joining their halves would wait for the loads, so it comes
/// later.
class FourWeights {
 public:
  FourWeights() = default;
  __device__ FourWeights(const WeightsView& weights, bool is_split, int r, Columns at) {
    if (is_split) {
      const uint2 upper = at.LoadPacked(&weights.upper()(r, 0));
      const uint2 lower = at.LoadPacked(&weights.lower()(r, 0));
      bits_ = {upper.x, upper.y, lower.x, lower.y};
    } else {
      bits_ = std::bit_cast<FourOf<uint32_t>>(at.Load(weights.floats(), r));
    }
  }

  __device__ FourFloats Values(bool is_split) const {
    if (!is_split) return std::bit_cast<FourFloats>(bits_);
    const auto [upper, lower] = std::bit_cast<Pair>(bits_);
    FourFloats values;
#pragma unroll
    for (int i = 0; i < 4; ++i) values[i] = FromHalves({upper[i], lower[i]});
    return values;
  }

  __device__ static void Store(const WeightsView& weights, bool is_split, int r, Columns at,
                               FourFloats values) {
    if (!is_split) return at.Store(&weights.floats()(r, 0), values);
    Pair pair;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const Halves halves = ToHalves(values[i]);
      pair.upper[i] = halves.upper;
      pair.lower[i] = halves.lower;
    }
    at.Store(&weights.upper()(r, 0), pair.upper);
    at.StoreForLater(&weights.lower()(r, 0), pair.lower);
  }

 private:
  struct Pair {
    FourOf<Bf16> upper;
    FourOf<int16_t> lower;
  };

  FourOf<uint32_t> bits_;
};

}  // namespace doppio

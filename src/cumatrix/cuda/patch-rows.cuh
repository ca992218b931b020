// How a PatchWorker (row-blocks.cuh) reaches its rows of a matrix.
#pragma once

#include "cumatrix/cuda/fours.cuh"

namespace doppio {

/// Four whole and aligned columns of the rows first, first + 2, and so on. Only those from 0 up to
/// `rows` are there: the others load as zeros and are not stored. The accesses are written out,
/// because the compiler would spend a dozen instructions and a branch on each.
template <typename T>
class PatchRows {
 public:
  __device__ PatchRows(BasicMatrixView<T> matrix, int first, int rows, int col)
      : start_(matrix.data() + int64_t{first} * matrix.stride() + col),
        step_(2 * matrix.stride()),
        first_(first),
        rows_(rows) {}

  __device__ bool Has(int i) const { return static_cast<unsigned>(first_ + 2 * i) < rows_; }

  /// The bits of the four, of which bfloat16 take x and y.
  __device__ uint4 Load(int i) const {
    uint4 bits = {};
    if constexpr (std::is_same_v<T, Bf16>) {
      asm volatile("{ .reg .pred p; setp.ne.u32 p, %3, 0; @p ld.global.v2.b32 {%0, %1}, [%2]; }"
                   : "+r"(bits.x), "+r"(bits.y)
                   : "l"(Address(i)), "r"(int{Has(i)}));
    } else {
      asm volatile(
          "{ .reg .pred p; setp.ne.u32 p, %5, 0; @p ld.global.v4.b32 {%0, %1, %2, %3}, [%4]; }"
          : "+r"(bits.x), "+r"(bits.y), "+r"(bits.z), "+r"(bits.w)
          : "l"(Address(i)), "r"(int{Has(i)}));
    }
    return bits;
  }
  __device__ void Store(int i, FourFloats x) const {
    if constexpr (std::is_same_v<T, Bf16>) {
      const uint2 packed = Pack(x);
      asm volatile(
          "{ .reg .pred p; setp.ne.u32 p, %1, 0; @p st.global.v2.b32 [%0], {%2, %3}; }" ::"l"(
              Address(i)),
          "r"(int{Has(i)}), "r"(packed.x), "r"(packed.y));
    } else {
      asm volatile(
          "{ .reg .pred p; setp.ne.u32 p, %1, 0; @p st.global.v4.f32 [%0], {%2, %3, %4, %5}; }" ::
              "l"(Address(i)),
          "r"(int{Has(i)}), "f"(x[0]), "f"(x[1]), "f"(x[2]), "f"(x[3]));
    }
  }

 private:
  __device__ uint64_t Address(int i) const {
    uint64_t address = 0;
    asm("mad.wide.s32 %0, %1, %2, %3;"
        : "=l"(address)
        : "r"(step_), "r"(i * static_cast<int>(sizeof(T))), "l"(start_));
    return address;
  }

  T* start_;
  int step_;
  int first_;
  unsigned rows_;
};

}  // namespace doppio

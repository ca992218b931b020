// Intel's Advanced Matrix Extensions: eight registers, each a matrix of up to 16 x 16 words.
//
// GCC 12's intrinsics do not tell the compiler what memory they read, so it may drop or delay the
// stores that fill it. These do, and being volatile they keep their order.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace doppio::amx {

inline constexpr int kSide = 16;  // the most rows of a register, and the most words in a row

/// The shapes of the registers, as the processor reads them. An unused one must be 0 x 0.
struct alignas(64) Shapes {
  uint8_t palette = 1;
  uint8_t start_row = 0;  // of an interrupted load or store
  std::array<uint8_t, 14> reserved{};
  std::array<uint16_t, 16> row_bytes{};
  std::array<uint8_t, 16> rows{};
};
static_assert(sizeof(Shapes) == 64);

/// This thread's; all zeros until it has set some.
inline Shapes CurrentShapes() {
  Shapes shapes;
  asm volatile("sttilecfg %0" : "=m"(shapes));
  return shapes;
}

/// Clears the registers too.
inline void SetShapes(const Shapes& shapes) { asm volatile("ldtilecfg %0" : : "m"(shapes)); }

template <int kRegister>
void Zero() {
  asm volatile("tilezero %%tmm%c0" : : "i"(kRegister));
}

template <int kRegister>
void Load(const void* from, ptrdiff_t stride_bytes) {
  asm volatile("tileloadd (%1,%2), %%tmm%c0"
               :
               : "i"(kRegister), "r"(from), "r"(stride_bytes)
               : "memory");
}

/// For data that need not stay in the first-level cache.
template <int kRegister>
void LoadInPassing(const void* from, ptrdiff_t stride_bytes) {
  asm volatile("tileloaddt1 (%1,%2), %%tmm%c0"
               :
               : "i"(kRegister), "r"(from), "r"(stride_bytes)
               : "memory");
}

template <int kRegister>
void Store(void* to, ptrdiff_t stride_bytes) {
  asm volatile("tilestored %%tmm%c0, (%1,%2)"
               :
               : "i"(kRegister), "r"(to), "r"(stride_bytes)
               : "memory");
}

/// sums += left * right, of which the factors hold pairs of bfloat16 and the sums floats.
template <int kSums, int kLeft, int kRight>
void MultiplyAdd() {
  asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(kSums), "i"(kLeft), "i"(kRight));
}

}  // namespace doppio::amx

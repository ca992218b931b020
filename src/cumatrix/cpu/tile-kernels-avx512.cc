#ifdef __x86_64__

// See tile-kernels-avx2.cc for the order of these lines.
#include <immintrin.h>

#include "cumatrix/cpu/tile-kernels.h"

#pragma GCC target("avx512f,avx512bw,avx512dq,avx512vl,fma")
#include "cumatrix/cpu/tile-kernel-templates.h"

namespace doppio {
namespace {

struct Avx512 : GenericSimd<16, 4> {
  template <typename Vector>
  static Vector LoadPart(const void* from, int bytes) {
    const __m512i loaded = _mm512_maskz_loadu_epi8((uint64_t{1} << bytes) - 1, from);
    Vector vector;
    std::memcpy(&vector, &loaded, sizeof vector);
    return vector;
  }

  /// GCC 12 makes four instructions of the generic form.
  static Words Widen(Halves halves) {
    return reinterpret_cast<Words>(
        _mm512_maskz_cvtepu16_epi32(0xffff, reinterpret_cast<__m256i>(halves)));
  }
};

struct Avx512Bf16 : Avx512 {
  static constexpr int kWordDepth = 2;

  static void MultiplyAdd(const std::byte* left, Floats right, Floats& sum) {
    int32_t pair = 0;
    std::memcpy(&pair, left, sizeof pair);
    // The intrinsic would let the compiler use the extension in all of this file.
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(_mm512_set1_epi32(pair)), "v"(right));
  }
};

}  // namespace

const TileKernels& Avx512TileKernels() { return TileKernelsFor<Avx512>::Get(); }
const TileKernels& Avx512Bf16TileKernels() { return TileKernelsFor<Avx512Bf16>::Get(); }

}  // namespace doppio

#endif

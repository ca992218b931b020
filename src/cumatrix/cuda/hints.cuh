// Hints to the compiler and the caches. None changes a result.
#pragma once

#include <cstdint>

namespace doppio {

/// Has a value stay in a register as it is. The compiler can neither work it out again at every
/// use, nor keep what follows from it instead.
__device__ inline uint32_t Kept(uint32_t value) {
  asm volatile("" : "+r"(value));
  return value;
}

/// From memory to L2: the 128 bytes around `address`.
__device__ inline void PrefetchLine(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

}  // namespace doppio

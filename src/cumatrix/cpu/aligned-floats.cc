#include "cumatrix/cpu/aligned-floats.h"

#include <sys/mman.h>

#include <cstdlib>
#include <new>

namespace doppio {

void* AllocateAligned(size_t bytes) {
  constexpr size_t kHugePage = 2 << 20;
  const bool is_large = bytes >= kHugePage / 4;
  const size_t unit = is_large ? kHugePage : kCacheLineBytes;
  const size_t rounded = (bytes + unit - 1) / unit * unit;
  void* data = std::aligned_alloc(unit, rounded);
  if (data == nullptr) throw std::bad_alloc();
  // A walk down a column meets a new small page in every row. Only speed depends on this advice.
  if (is_large) madvise(data, rounded, MADV_HUGEPAGE);
  return data;
}

}  // namespace doppio

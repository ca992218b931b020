#include "base/checksum.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace doppio {

uint64_t Checksum(std::string_view bytes, uint64_t before) {
  return XXH3_64bits_withSeed(bytes.empty() ? "" : bytes.data(), bytes.size(), before);
}

}  // namespace doppio

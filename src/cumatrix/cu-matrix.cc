#include "cumatrix/cu-matrix.h"

namespace doppio {

int PaddedStride(const Device& device, int cols) {
  // The tensor cores' copies need rows that start on 16 bytes, and are fastest from whole lines of
  // the cache, which are 64 bfloat16.
  if (device.is_gpu() || cols <= 8) return RoundUp(cols, cols > 64 ? 64 : 8);
  // Whole vectors. Rows that are a multiple of 1 KB apart compete for a few sets of each cache.
  const int stride = RoundUp(cols, 16);
  return stride % 256 == 0 ? stride + 16 : stride;
}

}  // namespace doppio

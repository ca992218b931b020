// NVTX comes with the CUDA toolkit, so a build without that has no ranges.
#include "cumatrix/nvtx-range.h"

namespace doppio {

const bool NvtxRange::kIsWatched = false;

void NvtxRange::Push(std::string_view /*name*/, std::string_view /*detail*/) {}

void NvtxRange::Pop() {}

}  // namespace doppio

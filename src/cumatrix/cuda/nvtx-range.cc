#include "cumatrix/nvtx-range.h"

#include <cstdlib>
#include <string>

// Toolkits that come in several packages may lack this one. Then there are no ranges.
#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#else
static void nvtxRangePushA(const char* /*label*/) {}
static void nvtxRangePop() {}
#endif

namespace doppio {

// A tool attaches by naming its library in this variable.
const bool NvtxRange::kIsWatched = std::getenv("NVTX_INJECTION64_PATH") != nullptr;

void NvtxRange::Push(std::string_view name, std::string_view detail) {
  std::string label(name);
  if (!detail.empty()) label.append(", ").append(detail);
  nvtxRangePushA(label.c_str());
}

void NvtxRange::Pop() { nvtxRangePop(); }

}  // namespace doppio

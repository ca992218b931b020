// Stands in for cuda/ in a build without nvcc.
#include "cumatrix/backend.h"

namespace doppio {

GpuOrReason OpenGpu(std::optional<Precision> /*precision*/, bool /*wait*/) {
  return {.reason = "doppio was built without CUDA"};
}

}  // namespace doppio

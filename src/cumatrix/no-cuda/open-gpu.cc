// Stands in for cuda/ in a build without nvcc.
#include "cumatrix/backend.h"

namespace doppio {

GpuOrReason OpenGpu(const GpuRequest& /*request*/) {
  return {.reason = "doppio was built without CUDA"};
}

}  // namespace doppio

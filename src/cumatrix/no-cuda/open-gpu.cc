// Stands in for cuda/ in a build without nvcc.
#include "cumatrix/runtime/backend.h"

namespace doppio {

GpuOrReason OpenGpu(const GpuRequest& /*request*/) {
  if (!HasNvidiaDevices()) return {.reason = "doppio was built without CUDA"};
  return {.reason = "doppio was built without CUDA. Build it with nvcc 12.0 or later on PATH",
          .has_card = true};
}

}  // namespace doppio

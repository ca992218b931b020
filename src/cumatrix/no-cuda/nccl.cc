#include "cumatrix/runtime/gpu-link.h"

namespace doppio {

bool GpuLink::HasNccl() { return false; }

std::unique_ptr<GpuLink> GpuLink::OpenNccl(Ranks& /*ranks*/) { return nullptr; }

}  // namespace doppio

// From the user's flags and variables to a back end.
#pragma once

#include <memory>

#include "cumatrix/device-options.h"
#include "cumatrix/runtime/backend.h"

namespace doppio {

/// Logs which device it took, and why if it was not the GPU.
std::shared_ptr<Backend> OpenBackend(const DeviceOptions& options);

ProfileMode ParseProfileMode(const DeviceOptions& options);

}  // namespace doppio

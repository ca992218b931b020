// NVIDIA's libraries are loaded when they are needed, so that one build also runs without them.
#pragma once

#include <string>

namespace doppio {

/// A handle for dlsym(), or null. The system's loader is asked first; last comes the toolkit that
/// built doppio, which often is not on the loader's path.
void* OpenCudaLibrary(const std::string& file);

}  // namespace doppio

#include "cumatrix/cuda/cuda-library.h"

#include <dlfcn.h>

#include "cumatrix/library-paths.h"

namespace doppio {

void* OpenCudaLibrary(const std::string& file) {
  const std::string root = kCudaRoot;
  for (const std::string& folder : {std::string(), root + "/lib64/", root + "/lib/"}) {
    if (void* library = dlopen((folder + file).c_str(), RTLD_LAZY)) return library;
  }
  return nullptr;
}

}  // namespace doppio

// Functions of the libraries that are loaded only when they are needed.
#pragma once

#include <dlfcn.h>

#include <string_view>

#include "base/error.h"

namespace doppio {

/// `library` is what dlopen() has just returned, or an earlier handle. Throws with the loader's
/// reason if it is null or lacks the function. `title` names the library in that message.
template <typename Function>
Function* LoadFunction(void* library, std::string_view title, const char* name) {
  void* function = library == nullptr ? nullptr : dlsym(library, name);
  if (function != nullptr) return reinterpret_cast<Function*>(function);
  const char* reason = dlerror();
  Fail("{} can't be loaded ({})", title, reason != nullptr ? reason : name);
}

}  // namespace doppio

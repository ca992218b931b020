#include "cumatrix/runtime/memory-limit.h"

#include <utility>

#include "base/byte-size.h"
#include "base/error.h"
#include "profile/figures.h"

namespace doppio {
namespace {

std::string Need(int64_t in_use, int64_t wanted) {
  return fmt::format("at least {} are needed ({} in use, and {} more)",
                     WithPrefix(in_use + wanted, "B"), WithPrefix(in_use, "B"),
                     WithPrefix(wanted, "B"));
}

}  // namespace

MemoryLimit::MemoryLimit(std::string_view size, std::string flags) : flags_(std::move(flags)) {
  if (!size.empty()) bytes_ = InContext("--gpu-memory-limit", [&] { return ParseBytes(size); });
}

void MemoryLimit::Check(int64_t in_use, int64_t wanted) const {
  if (bytes_ == 0 || in_use + wanted <= bytes_) return;
  Fail("--gpu-memory-limit allows {}, but {}. Raise it, or lower {}", WithPrefix(bytes_, "B"),
       Need(in_use, wanted), flags_);
}

void MemoryLimit::FailAsFull(int64_t in_use, int64_t wanted) const {
  Fail("the GPU is out of memory: {}. Take a freer card, or lower {}", Need(in_use, wanted),
       flags_);
}

}  // namespace doppio

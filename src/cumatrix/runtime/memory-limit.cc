#include "cumatrix/runtime/memory-limit.h"

#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "profile/figures.h"

namespace doppio {
namespace {

double ParseBytes(std::string_view size) {
  std::string number = ToLower(size);
  if (number.ends_with('b')) number.pop_back();
  Require(number.ends_with('m') || number.ends_with('g'),
          "expected a size such as 500M or 1.5G but found {}", Quoted(size));
  const double unit = number.back() == 'g' ? 1e9 : 1e6;
  number.pop_back();
  const double bytes = unit * ParseNumber<double>(number);
  Require(bytes > 0 && std::isfinite(bytes), "expected a positive size but found {}", Quoted(size));
  return bytes;
}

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

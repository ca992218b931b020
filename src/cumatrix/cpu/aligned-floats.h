#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>

namespace doppio {

inline constexpr int kCacheLineBytes = 64;

/// Memory that starts on a cache line and, if it is large, lies on huge pages. std::free frees it.
void* AllocateAligned(size_t bytes);

/// A work area that grows as needed.
class AlignedFloats {
 public:
  /// Room for `count` floats. Growing loses the contents.
  float* Reserve(size_t count) {
    if (count > capacity_) {
      data_.reset(static_cast<float*>(AllocateAligned(count * sizeof(float))));
      capacity_ = count;
    }
    return data_.get();
  }
  const float* data() const { return data_.get(); }

 private:
  std::unique_ptr<float, decltype(&std::free)> data_{nullptr, &std::free};
  size_t capacity_ = 0;
};

}  // namespace doppio

// Public header.
#pragma once

#include <algorithm>
#include <span>
#include <type_traits>
#include <utility>

#include "cumatrix/device.h"

namespace doppio {

/// A growing array in host memory that a GPU copies to and from while the host goes on. Leave it
/// alone until a Fence says that the copy is done. Any one thread may fill it.
template <typename T>
  requires std::is_trivially_copyable_v<T>
class PinnedVector {
 public:
  explicit PinnedVector(Device& device) : device_(&device) {}
  PinnedVector(PinnedVector&& other) noexcept { *this = std::move(other); }
  /// Leaves `other` empty.
  PinnedVector& operator=(PinnedVector&& other) noexcept {
    device_ = other.device_;
    buffer_ = std::move(other.buffer_);
    size_ = std::exchange(other.size_, 0);
    capacity_ = std::exchange(other.capacity_, 0);
    return *this;
  }

  size_t size() const { return size_; }
  std::span<T> view() { return {reinterpret_cast<T*>(buffer_.get()), size_}; }
  std::span<const T> view() const { return {reinterpret_cast<const T*>(buffer_.get()), size_}; }

  /// Keeps the memory. New elements are uninitialised.
  void Resize(size_t size) {
    if (size > capacity_) Grow(size);
    size_ = size;
  }

  void Append(const T& value) {
    Resize(size_ + 1);
    view().back() = value;
  }

  void Append(std::span<const T> values) {
    Resize(size_ + values.size());
    std::copy_n(values.data(), values.size(), view().last(values.size()).data());
  }

 private:
  // Pinning takes milliseconds, so the steps are large.
  void Grow(size_t size) {
    const size_t capacity = std::max(2 * size, (size_t{1} << 20) / sizeof(T));
    Buffer larger = device_->Allocate(Memory::kHost, capacity * sizeof(T));
    std::copy_n(view().data(), size_, reinterpret_cast<T*>(larger.get()));
    buffer_ = std::move(larger);
    capacity_ = capacity;
  }

  Device* device_;
  Buffer buffer_;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace doppio

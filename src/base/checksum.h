// Tells damaged or changed data from the original. It is no defence against forgery.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace doppio {

/// XXH3, which is the same on every machine. `before` chains it to the checksum of earlier bytes.
uint64_t Checksum(std::string_view bytes, uint64_t before = 0);

template <typename T>
std::string_view BytesOf(std::span<T> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

}  // namespace doppio

// Public header.
#pragma once

#include <cstddef>
#include <memory>

namespace doppio {

class Backend;

enum class Memory {
  kDevice,
  kHost,  // pinned, so that copies to and from a GPU don't make the host wait
};

/// Gives memory back to its back end, which it keeps alive until then.
struct BufferDeleter {
  std::shared_ptr<Backend> backend;
  Memory memory = Memory::kDevice;
  size_t bytes = 0;

  void operator()(std::byte* data) const noexcept;
};

/// Uninitialised bytes, aligned for any vector instruction.
using Buffer = std::unique_ptr<std::byte, BufferDeleter>;

}  // namespace doppio

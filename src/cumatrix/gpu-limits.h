#pragma once

namespace doppio {

/// What kernels that fill the card must know of it.
struct GpuLimits {
  int multiprocessors = 0;      // that this process may use
  int shared_bytes = 0;         // for one block
  int architecture = 0;         // that our kernels were compiled for, such as 80
  bool has_warpgroups = false;  // they were compiled for Hopper's own instructions
};

}  // namespace doppio

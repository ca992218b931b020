// Whether mpirun or srun started this process. Asking starts nothing.
#pragma once

#include <optional>

namespace doppio {

struct Launch {
  int rank;
  int size;
};

/// From the launcher's environment variables.
std::optional<Launch> FindLaunch();

}  // namespace doppio

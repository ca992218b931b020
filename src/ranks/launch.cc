#include "ranks/launch.h"

#include <cstdlib>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace doppio {

std::optional<Launch> FindLaunch() {
  // Only a step of srun has SLURM_STEP_NUM_TASKS; a batch script is one process, whatever its
  // tasks.
  for (const auto& names :
       {std::pair("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
        std::pair("PMI_RANK", "PMI_SIZE"), std::pair("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")}) {
    const char* rank = std::getenv(names.first);
    const char* size = std::getenv(names.second);
    if (rank == nullptr || size == nullptr) continue;
    return Launch{InContext(names.first, [&] { return ParseNumber<int>(rank); }),
                  InContext(names.second, [&] { return ParseNumber<int>(size); })};
  }
  return std::nullopt;
}

}  // namespace doppio

#include "ranks/launch.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "base/error.h"
#include "base/text.h"

namespace doppio {
namespace {

std::optional<Launch> LaunchIn(const char* rank_name, const char* size_name) {
  const char* rank = std::getenv(rank_name);
  const char* size = std::getenv(size_name);
  if (rank == nullptr || size == nullptr) return std::nullopt;
  return Launch{InContext(rank_name, [&] { return ParseNumber<int>(rank); }),
                InContext(size_name, [&] { return ParseNumber<int>(size); })};
}

/// `srun --pty bash` gives its shell the variables of a rank. A step that is started from there
/// inherits SLURM_PTY_PORT, but its tasks have no terminal.
bool IsInInteractiveStep() {
  if (std::getenv("SLURM_PTY_PORT") == nullptr) return false;
  const char* task = std::getenv("SLURM_TASK_PID");
  if (task == nullptr) return true;
  if (task == std::to_string(getpid())) return false;
  std::error_code gone;
  const std::string input = std::filesystem::read_symlink(fmt::format("/proc/{}/fd/0", task), gone);
  return gone || input.starts_with("/dev/pts/");
}

}  // namespace

std::optional<Launch> FindLaunch() {
  if (const auto launch = LaunchIn("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE")) return launch;
  const bool is_under_mpich = std::getenv("MPI_LOCALRANKID") != nullptr;
  if (!is_under_mpich && IsInInteractiveStep()) return std::nullopt;
  if (const auto launch = LaunchIn("PMI_RANK", "PMI_SIZE")) return launch;
  // Only a step of srun has these two; a batch script is one process, whatever its tasks.
  return LaunchIn("SLURM_PROCID", "SLURM_STEP_NUM_TASKS");
}

}  // namespace doppio

#include "train/parallel/parallel-options.h"

#include "base/error.h"
#include "base/text.h"

namespace doppio {

void ParallelOptions::Register(CommandLine& command_line) {
  command_line.Add("parallel", &mode,
                   "Under mpirun or srun. sync: the ranks share each batch; bmuf: each trains on "
                   "its share of the data, with block momentum; average: the same without; no: "
                   "each is a job of its own; auto: sync");
  command_line.Add("sync-steps", OrAuto{&sync_steps},
                   "bmuf, average: a rank's batches between two synchronisations; auto: 20, or "
                   "under SGD fewer on little data");
  command_line.Add("block-momentum", OrAuto{&block_momentum, -1.0F}, "bmuf; auto: 1 - 1 / ranks");
  command_line.Add("rank-timeout", &timeout_s,
                   "End the job if a rank gets no further for so many seconds");
  command_line.MuteLogIf([this] {
    const std::optional<Launch> launch = WantedLaunch();
    return launch && launch->rank > 0;
  });
}

void ParallelOptions::Check() const {
  Require(mode == "auto" || mode == "sync" || mode == "no" || has_blocks(),
          "--parallel: expected auto|sync|bmuf|average|no but found {}", Quoted(mode));
  Require(sync_steps >= 0, "--sync-steps: expected 1 or more but found {}", sync_steps);
  Require(timeout_s > 0, "--rank-timeout must be positive");
  Require(sync_steps == 0 || has_blocks(), "--sync-steps needs --parallel=bmuf or average");
  Require(block_momentum == -1 || mode == "bmuf", "--block-momentum needs --parallel=bmuf");
  Require(block_momentum == -1 || (block_momentum >= 0 && block_momentum < 1),
          "--block-momentum must be in [0, 1) but is {}", block_momentum);
}

float ParallelOptions::MomentumFor(int ranks) const {
  if (mode != "bmuf") return 0;
  return block_momentum >= 0 ? block_momentum : 1 - 1.0F / ranks;
}

std::optional<Launch> ParallelOptions::WantedLaunch() const {
  const std::optional<Launch> launch = mode == "no" ? std::nullopt : FindLaunch();
  return launch && (launch->size > 1 || mode != "auto") ? launch : std::nullopt;
}

}  // namespace doppio

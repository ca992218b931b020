// How far a pass over the data has come.
#pragma once

#include <cstdint>
#include <vector>

#include "train/data/data-digest.h"
#include "train/loop/loss-log.h"

namespace doppio {

/// The same data and seed give the same batches, so a pass resumes by leaving `steps` of them out.
struct PassPosition {
  int64_t steps = 0;
  int64_t frames = 0;
  DataDigest data;               // as far as the last of those batches needed them
  std::vector<LossSums> totals;  // of each task, as of the last pause
  LossHistory losses;

  void Exchange(const StateExchange& state) {
    state("steps", steps);
    state("frames", frames);
    data.Exchange(state.Part("data"));
    state.ForEach("totals", totals, ExchangeSums);
    losses.Exchange(state.Part("losses"));
  }
};

}  // namespace doppio

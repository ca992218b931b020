// A model's values at one moment, on the host.
#pragma once

#include <deque>
#include <vector>

#include "io/state-exchange.h"
#include "nnet/nnet.h"

namespace doppio {

/// A matrix for each parameter.
using Snapshot = std::vector<Matrix>;

Snapshot TakeSnapshot(const Nnet& nnet);
void Restore(const Snapshot& snapshot, Nnet& nnet);
bool IsFinite(const Snapshot& snapshot);
void ExchangeSnapshot(const StateExchange& state, Snapshot& snapshot);

/// Of one or more snapshots of one model. A value that never changed keeps every bit.
Snapshot MeanOf(const std::deque<Snapshot>& snapshots);

}  // namespace doppio

// The states of all ranks as one: the first one's, and under "rank/N/" what differs on rank N.
#pragma once

#include <vector>

#include "io/state-exchange.h"
#include "ranks/ranks.h"

namespace doppio {

/// The result is empty on all ranks but the first.
SavedState GatherState(Ranks& ranks, SavedState own);
/// The reverse. Only the first rank's argument counts.
SavedState ScatterState(Ranks& ranks, SavedState whole);

std::string ToBytes(const SavedState& state);
SavedState FromBytes(std::string_view bytes);

/// Gives every rank the values of all. T has an Exchange().
template <typename T>
std::vector<T> AllGatherValues(Ranks& ranks, T own) {
  SavedState state;
  own.Exchange(StateExchange::SavingTo(state));
  std::vector<T> all;
  for (const std::string& bytes : ranks.AllGather(ToBytes(state))) {
    state = FromBytes(bytes);
    all.emplace_back().Exchange(StateExchange::RestoringFrom(state));
  }
  return all;
}

}  // namespace doppio

#include "train/checkpoint/snapshot.h"

#include "optimizer/parameter.h"

namespace doppio {

Snapshot TakeSnapshot(const Nnet& nnet) {
  Snapshot snapshot;
  for (const Parameter* parameter : nnet.Parameters()) snapshot.push_back(parameter->ToHost());
  return snapshot;
}

void Restore(const Snapshot& snapshot, Nnet& nnet) {
  Require(snapshot.size() == nnet.Parameters().size(), "expected {} parameters but found {}",
          nnet.Parameters().size(), snapshot.size());
  auto values = snapshot.begin();
  for (Parameter* parameter : nnet.Parameters()) parameter->Assign(*values++);
}

bool IsFinite(const Snapshot& snapshot) {
  return std::ranges::none_of(
      snapshot, [](const Matrix& values) { return FindNonFinite(values).has_value(); });
}

void ExchangeSnapshot(const StateExchange& state, Snapshot& snapshot) {
  state.ForEach("parameters", snapshot,
                [](const StateExchange& part, Matrix& values) { part("values", values); });
}

Snapshot MeanOf(const std::deque<Snapshot>& snapshots) {
  Snapshot mean = snapshots.front();
  for (size_t p = 0; p < mean.size(); ++p) {
    for (size_t i = 0; i < mean[p].values().size(); ++i) {
      double sum = 0;
      for (const Snapshot& snapshot : snapshots) sum += snapshot[p].values()[i];
      mean[p].values()[i] = static_cast<float>(sum / snapshots.size());
    }
  }
  return mean;
}

}  // namespace doppio

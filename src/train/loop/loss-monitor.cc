#include "train/loop/loss-monitor.h"

#include <utility>

namespace doppio {

LossMonitor::LossMonitor(Device& device, Loss& loss, int capacity) : loss_(loss) {
  for (int i = 0; i < capacity; ++i) slots_.emplace_back(device);
}

void LossMonitor::Reset(std::vector<LossSums> totals) {
  loss_.Reset();
  earlier_ = std::move(totals);
  earlier_.resize(loss_.objective().tasks().size());
  started_ = finished_ = 0;
}

void LossMonitor::Start(int64_t steps) {
  Slot& slot = slots_[started_++ % slots_.size()];
  loss_.Fetch(slot.sums);
  slot.arrived.Set();
  slot.steps = steps;
}

LossMonitor::Reading LossMonitor::Finish() {
  const Slot& slot = slots_[finished_++ % slots_.size()];
  slot.arrived.Wait();
  Reading reading{loss_.Totals(slot.sums), slot.steps};
  for (size_t i = 0; i < earlier_.size(); ++i) reading.totals[i] += earlier_[i];
  return reading;
}

std::vector<LossSums> LossMonitor::ReadNow() {
  Start(0);
  return Finish().totals;
}

}  // namespace doppio

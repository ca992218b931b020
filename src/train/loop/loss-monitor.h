// Brings the loss to the host without making the device wait.
#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "criterion/loss.h"

namespace doppio {

/// A ring of readings that are on their way.
class LossMonitor {
 public:
  struct Reading {
    std::vector<LossSums> totals;  // of each task
    int64_t steps;
  };

  /// `loss` must outlive this.
  LossMonitor(Device& device, Loss& loss, int capacity);

  /// Forgets the readings under way, and lets the sums start from `totals`, which may be empty.
  void Reset(std::vector<LossSums> totals);

  int capacity() const { return static_cast<int>(slots_.size()); }
  bool is_empty() const { return started_ == finished_; }
  bool is_full() const { return started_ - finished_ == std::ssize(slots_); }

  /// Reads the sums as they will be after the ops so far. The ring must not be full.
  void Start(int64_t steps);
  /// Waits for the oldest, and so for all ops before it.
  Reading Finish();
  /// Waits for all ops. The ring must be empty.
  std::vector<LossSums> ReadNow();

 private:
  struct Slot {
    explicit Slot(Device& device) : sums(device), arrived(device) {}

    PinnedVector<LossSums> sums;
    Fence arrived;
    int64_t steps = 0;
  };

  Loss& loss_;
  std::deque<Slot> slots_;
  std::vector<LossSums> earlier_;
  int64_t started_ = 0;
  int64_t finished_ = 0;
};

}  // namespace doppio

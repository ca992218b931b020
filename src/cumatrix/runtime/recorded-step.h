// A list of ops that is replayed as a graph, and timed now and then.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "cumatrix/runtime/backend.h"
#include "cumatrix/runtime/op-timer.h"

namespace doppio {

/// Holds the ops twice: as a plain graph, and as one in which they stamp their times. Going from
/// one to the other and fetching the stamps cost time, so the second runs for a sample of the
/// replays.
class RecordedStep {
 public:
  RecordedStep(Backend& backend, OpTimer& timer, bool in_lockstep, std::function<void()> body);

  void Replay(int times);

  /// Books all replays since the last call at the sample's mean times. The device must be idle.
  void Settle();

 private:
  /// Sums over the timed replays.
  struct Sample {
    int64_t count = 0;
    std::vector<double> seconds;  // for each item of the trace
    double overlap_seconds = 0;
  };

  /// Launches one graph, and returns how many replays it holds.
  int Launch(int most);
  bool ShouldTimeThisReplay();
  void ReadTimedReplay();

  OpTimer& timer_;
  TimerCost cost_;
  bool in_lockstep_;
  std::function<void()> body_;
  std::unique_ptr<CapturedGraph> plain_graph_;
  std::unique_ptr<CapturedGraph> bunch_graph_;  // several plain replays, for one launch
  std::unique_ptr<CapturedGraph> timed_graph_;
  GraphTrace trace_;

  std::unique_ptr<Event> timed_replay_done_;
  bool has_unread_replay_ = false;
  bool sample_is_cold_ = false;  // it holds only the first replay, which met empty caches
  Sample sample_;
  int64_t age_ = 0;
  int64_t replays_ = 0;  // since Settle()
  int64_t last_timed_replay_ = 0;
  int64_t period_ = 1;
};

}  // namespace doppio

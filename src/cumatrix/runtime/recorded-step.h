// A list of ops that is replayed as a graph, and timed now and then.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "cumatrix/runtime/backend.h"
#include "cumatrix/runtime/op-timer.h"

namespace doppio {

/// Holds the ops twice: as a plain graph, and as one in which they stamp their times. Stamps cost
/// time, so the second runs for a sample of the replays. Going from one graph to the other costs
/// more, so the sample comes in bursts.
class RecordedStep {
 public:
  /// `backend` and `timer` must outlive this object.
  RecordedStep(Backend& backend, OpTimer& timer, bool in_lockstep, std::function<void()> body);

  void Replay(int times);

  /// Books all replays since the last call at the sample's mean times. The device must be idle.
  void Settle();

 private:
  /// A timed replay whose stamps have not been read.
  struct Unread {
    std::unique_ptr<Event> done;
    double weight;  // the replays that it stands for
    bool is_cold;   // the first of a profile, which meets empty caches
  };

  /// Weighted sums over the timed replays.
  struct Sample {
    int64_t count = 0;
    double weight = 0;
    std::vector<double> seconds;  // for each item of the trace
    std::vector<double> hidden_seconds;
    double overlap_seconds = 0;
    bool is_cold = false;  // it holds only a cold replay
  };

  /// Launches one graph, and returns how many replays it holds.
  int Launch(int most);
  bool ShouldTimeThisReplay();
  void LaunchTimed();
  void ReadOldest();
  void PlanBursts(std::span<const StampedParts> stamps, double step_seconds);
  void ForgetGraphs();

  Backend& backend_;
  OpTimer& timer_;
  bool in_lockstep_;
  std::function<void()> body_;
  std::unique_ptr<CapturedGraph> plain_graph_;
  std::unique_ptr<CapturedGraph> bunch_graph_;  // several plain replays, for one launch
  std::unique_ptr<CapturedGraph> timed_graph_;
  GraphTrace trace_;
  int delays_ = 0;  // the timer's count of them, when the graphs were captured

  std::deque<Unread> unread_;
  Sample sample_;
  int64_t age_ = 0;
  int64_t replays_ = 0;  // since Settle()

  // In replays. A lockstep keeps these two; otherwise they follow from the step's times.
  int burst_ = 8;
  int64_t pause_ = 512;  // between two bursts
  int left_in_burst_ = 0;
  int64_t untimed_ = 0;  // since the last burst
};

}  // namespace doppio

// Has ops timed by the device's clock and reads that later, so that timing never stalls the device.
#pragma once

#include <chrono>
#include <deque>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/process-stats.h"
#include "cumatrix/runtime/backend.h"
#include "profile/kernel-facts.h"
#include "profile/ledger.h"
#include "profile/timeline.h"

namespace doppio {

struct TimedOp {
  int row;  // in the ledger
  OpCost cost;
  int stream;
  std::vector<KernelFacts> kernels;  // if they are watched
};

/// The ops of a graph, and the waits between its streams, in program order.
struct GraphTrace {
  struct Order {
    int signaller;
    int waiter;
  };

  std::vector<std::variant<TimedOp, Order>> items;
  std::unique_ptr<Stopwatch> stopwatch;  // of the ops among them
};

class OpTimer {
 public:
  OpTimer(Backend& backend, ProfileMode mode) : backend_(backend), mode_(mode) {}

  ProfileMode mode() const { return mode_; }
  void set_mode(ProfileMode mode) { mode_ = mode; }
  Ledger& ledger() { return ledger_; }

  /// A Begin() whose op threw is forgotten.
  void Begin(std::string_view name, OpCost cost, int stream);
  void End(int stream);
  void NoteOrder(int signaller, int waiter);

  /// Captures `body` as a graph. With a `trace` to fill, the graph also stamps every op.
  std::unique_ptr<CapturedGraph> Capture(const std::function<void()>& body, GraphTrace* trace);

  /// The profile since the last call. The device must be idle.
  Profile Close();

  /// Waits for the device, to set its clock against the host's.
  void StartTimeline();
  Timeline* timeline() const { return timeline_.get(); }
  /// These two add to the timeline, if there is one. `ran` is from a stopwatch.
  void AddToTimeline(const TimedOp& op, Interval ran);
  void NameLastProfile(std::string_view title, double wall_s);

  /// Puts the critical path to the test. Once a profile has measured the op of this name, each of
  /// its calls is followed by a delay of the same length.
  void DoubleTimeOf(std::string op) { doubled_op_ = std::move(op); }
  /// How many of the ledger's rows have a delay by now. Graphs from before lack some.
  int delays() const { return static_cast<int>(delay_seconds_.size()); }

  void WatchKernels() { watches_kernels_ = true; }
  std::vector<KernelOfOp> TakeKernels() { return std::exchange(kernels_, {}); }

 private:
  /// An op outside a graph.
  struct Call {
    TimedOp op;
    std::unique_ptr<Event> begin;
    std::unique_ptr<Event> end;
    std::unique_ptr<Event> main_free;  // if it is on another stream
  };

  /// One moment, by three clocks.
  struct Origin {
    std::unique_ptr<Event> event;
    double stopwatch_s = 0;
    double timeline_s = 0;
  };

  void SetOrigin();
  void SetDelays();
  void AddSpan(const TimedOp& op, double seconds_since_origin, double seconds);
  bool is_timing_calls() const { return mode_ != ProfileMode::kOff && !is_capturing_; }
  std::unique_ptr<Event> RecordEvent(int stream);
  void BookFinishedCalls();
  void StartLaunchLog(std::string_view op);
  std::vector<KernelFacts> EndLaunchLog();

  Backend& backend_;
  ProfileMode mode_;
  Ledger ledger_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double preempted_at_start_ = SecondsPreempted();

  std::unique_ptr<Timeline> timeline_;
  Origin origin_;

  bool watches_kernels_ = false;
  std::string launching_op_;
  std::vector<KernelFacts> launches_;  // of that op
  std::vector<KernelOfOp> kernels_;

  std::string doubled_op_;
  std::set<int> doubled_rows_;
  std::map<int, double> delay_seconds_;  // for those that have been measured
  double due_delay_seconds_ = 0;         // at the end of the present op

  Call call_{};
  std::deque<Call> unread_;
  std::vector<std::unique_ptr<Event>> spare_events_;

  bool is_capturing_ = false;
  GraphTrace* trace_ = nullptr;
};

}  // namespace doppio

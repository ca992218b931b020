// Puts marks around ops and reads them later, so that timing never stalls the device.
#pragma once

#include <array>
#include <chrono>
#include <deque>
#include <memory>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/usage.h"
#include "cumatrix/backend.h"
#include "profile/ledger.h"
#include "profile/timeline.h"

namespace doppio {

/// The ops of a graph with their stamps, and the waits between its streams, in program order.
struct GraphTrace {
  struct Op {
    int row;  // in the ledger
    OpCost cost;
    int stream;
    const Mark* begin;  // often the end of the op before
    const Mark* end;
    std::vector<KernelFacts> kernels;  // if they are watched
  };
  struct Order {
    int signaller;
    int waiter;
  };

  std::vector<std::variant<Op, Order>> items;
  std::vector<std::unique_ptr<Mark>> stamps;
};

class OpTimer {
 public:
  OpTimer(Backend& backend, ProfileMode mode) : backend_(backend), mode_(mode) {}

  ProfileMode mode() const { return mode_; }
  void set_mode(ProfileMode mode) { mode_ = mode; }
  Ledger& ledger() { return ledger_; }

  /// Calls of these two don't nest. A Begin() whose op threw is forgotten.
  void Begin(std::string_view name, OpCost cost, int stream);
  void End(int stream);
  void NoteOrder(int signaller, int waiter);

  /// Captures `body` as a graph. With a `trace` to fill, the graph also stamps every op.
  std::unique_ptr<Graph> Capture(const std::function<void()>& body, GraphTrace* trace);

  /// The profile since the last call. The device must be idle.
  Profile Close();

  /// Waits for the device, to set its clock against the host's.
  void StartTimeline();
  Timeline* timeline() const { return timeline_.get(); }
  /// These two add to the timeline, if there is one. The op's stamps must have been reached.
  void AddToTimeline(const GraphTrace::Op& op, double seconds);
  void NameLastProfile(std::string_view title, double wall_s);

  void WatchKernels() { watches_kernels_ = true; }
  std::vector<KernelOfOp> TakeKernels() { return std::exchange(kernels_, {}); }

 private:
  /// An op outside a graph.
  struct Call {
    int row;
    OpCost cost;
    std::unique_ptr<Event> begin;
    std::unique_ptr<Event> end;
    std::vector<KernelFacts> kernels;
  };

  /// A mark, and the timeline's time when the device reached it.
  struct Origin {
    std::unique_ptr<Mark> mark;
    double seconds = 0;
  };

  void SetOrigins();
  void AddSpan(const Origin& origin, const GraphTrace::Op& op, double seconds);
  bool is_timing_calls() const { return mode_ != ProfileMode::kOff && !is_capturing_; }
  const Mark* RecordStamp(int stream);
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
  Origin event_origin_;
  Origin stamp_origin_;

  bool watches_kernels_ = false;
  std::string launching_op_;
  std::vector<KernelFacts> launches_;  // of that op
  std::vector<KernelOfOp> kernels_;

  Call call_{};
  std::deque<Call> unread_;
  std::vector<std::unique_ptr<Event>> spare_events_;

  bool is_capturing_ = false;
  GraphTrace* trace_ = nullptr;
  std::array<const Mark*, kStreamCount> last_stamps_{};
};

}  // namespace doppio

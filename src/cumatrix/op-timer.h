// Puts events around ops and reads them later, so that timing never stalls the device.
#pragma once

#include <array>
#include <chrono>
#include <deque>
#include <memory>
#include <string_view>
#include <vector>

#include "cumatrix/backend.h"
#include "profile/ledger.h"

namespace doppio {

/// One call of an op, between two events.
struct TimedOp {
  int row;  // in the ledger
  OpCost cost;
  int stream;
  std::shared_ptr<Event> begin;  // in a graph, often the end of the op before
  std::shared_ptr<Event> end;
};

class OpTimer {
 public:
  OpTimer(Backend& backend, ProfileMode mode);

  ProfileMode mode() const { return mode_; }
  Ledger& ledger() { return ledger_; }
  /// The timer's own share of each reading.
  double event_seconds() const { return event_seconds_; }

  /// Calls of these two don't nest. A Begin() whose op threw is forgotten.
  void Begin(std::string_view name, OpCost cost, int stream);
  void Begin(int row, OpCost cost, int stream);
  void End();
  /// `stream` waits for another here, which is no part of its next op.
  void NoteWait(int stream) { last_end_[stream] = nullptr; }

  /// Captures `body` as a graph. With `ops`, the graph also has events, which are listed there.
  std::unique_ptr<Graph> Capture(const std::function<void()>& body, std::vector<TimedOp>* ops);

  /// Where a finished op lies, in seconds since `origin`, without the timer's share.
  Interval Read(const TimedOp& op, const Event& origin) const;

  /// The profile since the last call. The device must be idle.
  Profile Close();

 private:
  using Clock = std::chrono::steady_clock;

  std::shared_ptr<Event> RecordEvent(int stream);
  void BookFinishedOps();

  Backend& backend_;
  ProfileMode mode_;
  double event_seconds_;
  Ledger ledger_;
  Clock::time_point start_ = Clock::now();

  bool is_timing_;
  TimedOp current_{};
  std::deque<TimedOp> unread_;
  std::vector<std::shared_ptr<Event>> spare_events_;

  std::vector<TimedOp>* captured_ = nullptr;
  std::array<std::shared_ptr<Event>, kStreamCount> last_end_;  // while capturing
};

}  // namespace doppio

#include "cumatrix/op-timer.h"

#include <algorithm>
#include <utility>

#include "base/scope-exit.h"

namespace doppio {
namespace {

// Asking a GPU about an event costs about as much as a launch, so they are read in bunches.
constexpr size_t kUnreadOps = 64;

}  // namespace

OpTimer::OpTimer(Backend& backend, ProfileMode mode)
    : backend_(backend),
      mode_(mode),
      event_seconds_(mode == ProfileMode::kOff ? 0 : backend.EventSeconds()),
      is_timing_(mode != ProfileMode::kOff) {}

void OpTimer::Begin(std::string_view name, OpCost cost, int stream) {
  if (is_timing_) Begin(ledger_.Row(name), cost, stream);
}

void OpTimer::Begin(int row, OpCost cost, int stream) {
  if (!is_timing_) return;
  // In a graph no host work lies between two ops, so one event can serve both.
  std::shared_ptr<Event> begin = std::move(last_end_[stream]);
  current_ = {row, cost, stream, begin ? std::move(begin) : RecordEvent(stream)};
}

void OpTimer::End() {
  if (!is_timing_) return;
  current_.end = RecordEvent(current_.stream);
  if (captured_ != nullptr) {
    last_end_[current_.stream] = current_.end;
    captured_->push_back(std::move(current_));
  } else {
    unread_.push_back(std::move(current_));
    if (unread_.size() >= kUnreadOps) BookFinishedOps();
  }
}

std::unique_ptr<Graph> OpTimer::Capture(const std::function<void()>& body,
                                        std::vector<TimedOp>* ops) {
  // Capturing loads kernels, and can leave the device idle for long enough to deserve a row.
  Begin("(recording the step)", {}, kMainStream);
  TimedOp recording = std::move(current_);
  std::unique_ptr<Graph> graph;
  {
    const ScopeExit restore([&, was_timing = is_timing_] {
      is_timing_ = was_timing;
      captured_ = nullptr;
      last_end_ = {};
    });
    is_timing_ = ops != nullptr;
    captured_ = ops;
    if (ops != nullptr) ops->clear();
    graph = backend_.Capture(body);
  }
  current_ = std::move(recording);
  End();
  return graph;
}

Interval OpTimer::Read(const TimedOp& op, const Event& origin) const {
  const double end = op.end->SecondsSince(origin);
  const double begin = op.begin.get() == &origin ? 0 : op.begin->SecondsSince(origin);
  return {std::min(begin + event_seconds_, end), end};
}

Profile OpTimer::Close() {
  BookFinishedOps();
  const Clock::time_point now = Clock::now();
  return ledger_.Close(std::chrono::duration<double>(now - std::exchange(start_, now)).count());
}

std::shared_ptr<Event> OpTimer::RecordEvent(int stream) {
  if (spare_events_.empty()) spare_events_.push_back(backend_.NewEvent());
  std::shared_ptr<Event> event = std::move(spare_events_.back());
  spare_events_.pop_back();
  event->Record(stream);
  return event;
}

void OpTimer::BookFinishedOps() {
  for (; !unread_.empty() && unread_.front().end->Reached(); unread_.pop_front()) {
    TimedOp& op = unread_.front();
    const Interval interval = Read(op, *op.begin);
    ledger_.AddCalls(op.row, op.cost, 1);
    ledger_.AddSeconds(op.row, interval.end - interval.begin);
    spare_events_.push_back(std::move(op.begin));
    spare_events_.push_back(std::move(op.end));
  }
}

}  // namespace doppio

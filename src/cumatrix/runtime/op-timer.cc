#include "cumatrix/runtime/op-timer.h"

#include <algorithm>
#include <utility>

#include "base/scope-exit.h"
#include "profile/kernel-facts.h"

namespace doppio {
namespace {

// Asking a GPU about an event costs about as much as a launch, so they are read in bunches.
constexpr size_t kUnreadCalls = 64;

}  // namespace

void OpTimer::Begin(std::string_view name, OpCost cost, int stream) {
  due_delay_seconds_ = 0;
  if (name == doubled_op_ && mode_ != ProfileMode::kOff) {
    const int row = *doubled_rows_.insert(ledger_.Row(name)).first;
    if (delay_seconds_.contains(row)) due_delay_seconds_ = delay_seconds_.at(row);
  }
  if (trace_ != nullptr) {
    trace_->items.emplace_back(TimedOp{ledger_.Row(name), cost, stream});
    trace_->stopwatch->Start(stream);
  } else if (is_timing_calls()) {
    call_ = {{ledger_.Row(name), cost, stream}, RecordEvent(stream)};
    if (stream != kMainStream) call_.main_free = RecordEvent(kMainStream);
  }
  if (watches_kernels_) StartLaunchLog(name);
}

void OpTimer::End(int stream) {
  std::vector<KernelFacts> kernels;
  if (watches_kernels_) kernels = EndLaunchLog();
  if (due_delay_seconds_ > 0) backend_.Delay(stream, std::exchange(due_delay_seconds_, 0));
  if (trace_ != nullptr) {
    trace_->stopwatch->Stop(stream);
    std::get<TimedOp>(trace_->items.back()).kernels = std::move(kernels);
  } else if (is_timing_calls()) {
    call_.end = RecordEvent(stream);
    call_.op.kernels = std::move(kernels);
    unread_.push_back(std::move(call_));
    if (unread_.size() >= kUnreadCalls) BookFinishedCalls();
  }
}

void OpTimer::StartLaunchLog(std::string_view op) {
  launching_op_ = op;
  launches_.clear();
  backend_.LogLaunchesTo(&launches_);
}

std::vector<KernelFacts> OpTimer::EndLaunchLog() {
  backend_.LogLaunchesTo(nullptr);
  for (const KernelFacts& facts : launches_) KeepLargest(launching_op_, facts, kernels_);
  return std::exchange(launches_, {});
}

void OpTimer::NoteOrder(int signaller, int waiter) {
  if (trace_ != nullptr) trace_->items.emplace_back(GraphTrace::Order{signaller, waiter});
}

std::unique_ptr<CapturedGraph> OpTimer::Capture(const std::function<void()>& body,
                                                GraphTrace* trace) {
  if (trace != nullptr) *trace = {.stopwatch = backend_.NewStopwatch()};
  // Capturing loads kernels, and can leave the device idle for long enough to deserve a row.
  Begin(kRecordingRow, {}, kMainStream);
  is_capturing_ = true;
  trace_ = trace;
  const ScopeExit leave([&] {
    is_capturing_ = false;
    trace_ = nullptr;
  });
  std::unique_ptr<CapturedGraph> graph = backend_.Capture(body);
  is_capturing_ = false;
  trace_ = nullptr;
  End(kMainStream);
  return graph;
}

Profile OpTimer::Close() {
  BookFinishedCalls();
  SetDelays();
  const auto now = std::chrono::steady_clock::now();
  Profile profile =
      ledger_.Close(std::chrono::duration<double>(now - std::exchange(start_, now)).count());
  // A GPU works on while the host waits for a core.
  if (!backend_.is_asynchronous()) {
    const double preempted_s = SecondsPreempted();
    profile.preempted_s = preempted_s - std::exchange(preempted_at_start_, preempted_s);
  }
  if (timeline_) SetOrigin();  // a GPU gives an event's age as a float, which grows coarse
  return profile;
}

void OpTimer::SetDelays() {
  for (const int row : doubled_rows_) {
    const OpRecord& record = ledger_.RecordOf(row);
    if (record.calls > 0) delay_seconds_.try_emplace(row, record.seconds / record.calls);
  }
}

void OpTimer::StartTimeline() {
  if (timeline_) return;
  backend_.Synchronize();
  BookFinishedCalls();
  timeline_ = std::make_unique<Timeline>();
  SetOrigin();
}

void OpTimer::SetOrigin() {
  origin_.event = backend_.NewEvent();
  origin_.event->Record(kMainStream);
  origin_.stopwatch_s = backend_.ReadClock();
  origin_.timeline_s = timeline_->Now();
}

void OpTimer::AddToTimeline(const TimedOp& op, Interval ran) {
  if (timeline_) AddSpan(op, ran.begin - origin_.stopwatch_s, ran.seconds());
}

void OpTimer::NameLastProfile(std::string_view title, double wall_s) {
  if (!timeline_) return;
  const std::chrono::duration<double> since_end = std::chrono::steady_clock::now() - start_;
  timeline_->AddAlways(
      {"profiles", std::string(title), timeline_->Now() - since_end.count() - wall_s, wall_s});
}

void OpTimer::AddSpan(const TimedOp& op, double seconds_since_origin, double seconds) {
  timeline_->Add({.lane = fmt::format("stream {}", op.stream),
                  .name = ledger_.OpOf(op.row),
                  .start_s = origin_.timeline_s + seconds_since_origin,
                  .seconds = seconds,
                  .layer = ledger_.LayerOf(op.row),
                  .cost = op.cost,
                  .kernels = op.kernels});
}

std::unique_ptr<Event> OpTimer::RecordEvent(int stream) {
  if (spare_events_.empty()) spare_events_.push_back(backend_.NewEvent());
  std::unique_ptr<Event> event = std::move(spare_events_.back());
  spare_events_.pop_back();
  event->Record(stream);
  return event;
}

void OpTimer::BookFinishedCalls() {
  const auto is_over = [](const Call& call) {
    return call.end->Reached() && (!call.main_free || call.main_free->Reached());
  };
  for (; !unread_.empty() && is_over(unread_.front()); unread_.pop_front()) {
    Call& call = unread_.front();
    const double seconds =
        std::max(call.end->SecondsSince(*call.begin) - backend_.timer_cost().event_seconds, 0.0);
    ledger_.AddCalls(call.op.row, call.op.cost, 1);
    if (timeline_) AddSpan(call.op, call.begin->SecondsSince(*origin_.event), seconds);
    double hidden_s = 0;  // behind the main stream's earlier ops
    if (call.main_free) {
      hidden_s = std::clamp(call.main_free->SecondsSince(*call.begin), 0.0, seconds);
      spare_events_.push_back(std::move(call.main_free));
    }
    ledger_.AddSeconds(call.op.row, seconds, hidden_s);
    ledger_.AddOverlap(hidden_s);
    spare_events_.push_back(std::move(call.begin));
    spare_events_.push_back(std::move(call.end));
  }
}

}  // namespace doppio

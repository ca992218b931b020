#include "cumatrix/op-timer.h"

#include <algorithm>
#include <utility>

#include "base/scope-exit.h"

namespace doppio {
namespace {

// Asking a GPU about an event costs about as much as a launch, so they are read in bunches.
constexpr size_t kUnreadCalls = 64;

}  // namespace

void OpTimer::Begin(std::string_view name, OpCost cost, int stream) {
  if (trace_ != nullptr) {
    // In a graph no work of the host's lies between two ops, so one stamp serves both.
    const Mark* begin =
        last_stamps_[stream] != nullptr ? last_stamps_[stream] : RecordStamp(stream);
    trace_->items.emplace_back(GraphTrace::Op{ledger_.Row(name), cost, stream, begin});
  } else if (is_timing_calls()) {
    call_ = {ledger_.Row(name), cost, RecordEvent(stream)};
  }
  if (watches_kernels_) StartLaunchLog(name);
}

void OpTimer::End(int stream) {
  std::vector<KernelFacts> kernels;
  if (watches_kernels_) kernels = EndLaunchLog();
  if (trace_ != nullptr) {
    auto& op = std::get<GraphTrace::Op>(trace_->items.back());
    op.end = RecordStamp(stream);
    op.kernels = std::move(kernels);
  } else if (is_timing_calls()) {
    call_.end = RecordEvent(stream);
    call_.kernels = std::move(kernels);
    unread_.push_back(std::move(call_));
    if (unread_.size() >= kUnreadCalls) BookFinishedCalls();
  }
}

// The log is open between an op's stamps alone, since they are kernels too.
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
  if (trace_ == nullptr) return;
  trace_->items.emplace_back(GraphTrace::Order{signaller, waiter});
  // Neither the wait nor the fork is part of the next op.
  last_stamps_[waiter] = last_stamps_[signaller] = nullptr;
}

std::unique_ptr<Graph> OpTimer::Capture(const std::function<void()>& body, GraphTrace* trace) {
  if (trace != nullptr) *trace = {};
  // Capturing loads kernels, and can leave the device idle for long enough to deserve a row.
  Begin(kRecordingRow, {}, kMainStream);
  is_capturing_ = true;
  trace_ = trace;
  const ScopeExit leave([&] {
    is_capturing_ = false;
    trace_ = nullptr;
    last_stamps_ = {};
  });
  std::unique_ptr<Graph> graph = backend_.Capture(body);
  is_capturing_ = false;
  trace_ = nullptr;
  End(kMainStream);
  return graph;
}

Profile OpTimer::Close() {
  BookFinishedCalls();
  const auto now = std::chrono::steady_clock::now();
  Profile profile =
      ledger_.Close(std::chrono::duration<double>(now - std::exchange(start_, now)).count());
  // A GPU works on while the host waits for a core.
  if (!backend_.is_asynchronous()) {
    const double preempted_s = SecondsPreempted();
    profile.preempted_s = preempted_s - std::exchange(preempted_at_start_, preempted_s);
  }
  if (timeline_) SetOrigins();  // a GPU gives an event's age as a float, which grows coarse
  return profile;
}

void OpTimer::StartTimeline() {
  if (timeline_) return;
  backend_.Synchronize();
  BookFinishedCalls();
  timeline_ = std::make_unique<Timeline>();
  SetOrigins();
}

void OpTimer::SetOrigins() {
  const auto origin_at = [&](std::unique_ptr<Mark> mark) {
    mark->Record(kMainStream);
    backend_.Synchronize();
    return Origin{std::move(mark), timeline_->Now()};
  };
  event_origin_ = origin_at(backend_.NewEvent());
  stamp_origin_ = origin_at(backend_.NewStamp());
}

void OpTimer::AddToTimeline(const GraphTrace::Op& op, double seconds) {
  AddSpan(stamp_origin_, op, seconds);
}

void OpTimer::NameLastProfile(std::string_view title, double wall_s) {
  if (!timeline_) return;
  const std::chrono::duration<double> since_end = std::chrono::steady_clock::now() - start_;
  timeline_->AddAlways(
      {"profiles", std::string(title), timeline_->Now() - since_end.count() - wall_s, wall_s});
}

void OpTimer::AddSpan(const Origin& origin, const GraphTrace::Op& op, double seconds) {
  if (!timeline_) return;
  timeline_->Add({.lane = fmt::format("stream {}", op.stream),
                  .name = ledger_.OpOf(op.row),
                  .start_s = origin.seconds + op.begin->SecondsSince(*origin.mark),
                  .seconds = seconds,
                  .layer = ledger_.LayerOf(op.row),
                  .cost = op.cost,
                  .kernels = op.kernels});
}

const Mark* OpTimer::RecordStamp(int stream) {
  Mark& stamp = *trace_->stamps.emplace_back(backend_.NewStamp());
  stamp.Record(stream);
  return last_stamps_[stream] = &stamp;
}

std::unique_ptr<Event> OpTimer::RecordEvent(int stream) {
  if (spare_events_.empty()) spare_events_.push_back(backend_.NewEvent());
  std::unique_ptr<Event> event = std::move(spare_events_.back());
  spare_events_.pop_back();
  event->Record(stream);
  return event;
}

void OpTimer::BookFinishedCalls() {
  for (; !unread_.empty() && unread_.front().end->Reached(); unread_.pop_front()) {
    Call& call = unread_.front();
    const double seconds =
        std::max(call.end->SecondsSince(*call.begin) - backend_.timer_cost().event_seconds, 0.0);
    ledger_.AddCalls(call.row, call.cost, 1);
    ledger_.AddSeconds(call.row, seconds);
    AddSpan(event_origin_,
            {call.row, call.cost, kMainStream, call.begin.get(), call.end.get(),
             std::move(call.kernels)},
            seconds);
    spare_events_.push_back(std::move(call.begin));
    spare_events_.push_back(std::move(call.end));
  }
}

}  // namespace doppio

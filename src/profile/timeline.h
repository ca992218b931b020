// When each op ran, for Perfetto.
#pragma once

#include <chrono>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "profile/kernel-facts.h"
#include "profile/profile.h"

namespace doppio {

class Output;

/// Any thread may add to it.
class Timeline {
 public:
  /// Some 15 MB of JSON from a CPU, which a browser opens at once.
  static constexpr size_t kMostSpans = 100'000;

  struct Span {
    std::string lane;
    std::string name;
    double start_s;  // by Now()
    double seconds;
    std::string layer;  // the rest is for an op
    OpCost cost;
    std::vector<KernelFacts> kernels;
  };

  /// Seconds since the timeline was made.
  double Now() const { return std::chrono::duration<double>(Clock::now() - origin_).count(); }

  /// Counts, and does not keep, what comes after kMostSpans.
  void Add(Span span);
  /// For the few spans that mark whole passes.
  void AddAlways(Span span);
  size_t dropped() const;

  /// In Chrome's trace format.
  void Write(Output& output) const;

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point origin_ = Clock::now();
  mutable std::mutex mutex_;
  std::vector<Span> spans_;
  size_t dropped_ = 0;
};

/// Adds its own life to a lane. Without a timeline it does nothing.
class TimelineScope {
 public:
  TimelineScope(Timeline* timeline, std::string_view lane, std::string_view name)
      : timeline_(timeline), lane_(lane), name_(name), start_s_(timeline ? timeline->Now() : 0) {}
  ~TimelineScope() {
    if (timeline_ == nullptr) return;
    timeline_->Add({std::string(lane_), std::string(name_), start_s_, timeline_->Now() - start_s_});
  }
  TimelineScope(const TimelineScope&) = delete;
  TimelineScope& operator=(const TimelineScope&) = delete;

 private:
  Timeline* timeline_;
  std::string_view lane_;
  std::string_view name_;
  double start_s_;
};

}  // namespace doppio

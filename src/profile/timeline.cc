#include "profile/timeline.h"

#include <cmath>
#include <map>

#include "io/output.h"
#include "profile/json.h"
#include "profile/kernel-facts.h"

namespace doppio {
namespace {

/// The format's microseconds, in whole nanoseconds so that neighbours can't seem to overlap.
int64_t Nanoseconds(double seconds) { return std::llround(1e9 * seconds); }

Json ToJson(const KernelFacts& facts) {
  Json json = {{"grid", facts.GridText()},
               {"threads", facts.threads},
               {"registers", facts.registers},
               {"shared_bytes", facts.shared_bytes}};
  if (facts.room == 0) return json;
  json["occupancy"] = std::round(1000 * facts.occupancy()) / 1000;
  json["limited_by"] = facts.limit();
  return json;
}

Json EventOf(const Timeline::Span& span, int lane) {
  const int64_t start = Nanoseconds(span.start_s);
  Json event = {
      {"name", span.name}, {"ph", "X"},
      {"pid", 1},          {"tid", lane},
      {"ts", start / 1e3}, {"dur", (Nanoseconds(span.start_s + span.seconds) - start) / 1e3}};
  if (!span.layer.empty()) event["args"]["layer"] = span.layer;
  if (span.cost.flops > 0) event["args"]["flops"] = span.cost.flops;
  if (span.cost.bytes > 0) event["args"]["bytes"] = span.cost.bytes;
  for (const KernelFacts& facts : span.kernels) event["args"]["kernels"].push_back(ToJson(facts));
  return event;
}

Json NameOf(std::string_view what, int lane, std::string_view name) {
  return {{"name", what}, {"ph", "M"}, {"pid", 1}, {"tid", lane}, {"args", {{"name", name}}}};
}

}  // namespace

void Timeline::Add(Span span) {
  const std::scoped_lock lock(mutex_);
  if (spans_.size() < kMostSpans) {
    spans_.push_back(std::move(span));
  } else {
    ++dropped_;
  }
}

void Timeline::AddAlways(Span span) {
  const std::scoped_lock lock(mutex_);
  spans_.push_back(std::move(span));
}

size_t Timeline::dropped() const {
  const std::scoped_lock lock(mutex_);
  return dropped_;
}

void Timeline::Write(Output& output) const {
  const std::scoped_lock lock(mutex_);
  output.Write("{\"traceEvents\":[\n" + OneLine(NameOf("process_name", 1, "doppio")));
  std::map<std::string_view, int> lanes;
  for (const Span& span : spans_) {
    const auto [lane, is_new] = lanes.try_emplace(span.lane, 2 + static_cast<int>(lanes.size()));
    if (is_new) output.Write(",\n" + OneLine(NameOf("thread_name", lane->second, span.lane)));
    output.Write(",\n" + OneLine(EventOf(span, lane->second)));
  }
  output.Write("\n]}\n");
}

}  // namespace doppio

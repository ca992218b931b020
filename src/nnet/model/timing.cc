#include "nnet/model/timing.h"

#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "nnet/model/subsampling.h"

namespace doppio {
namespace {

/// For each signal, the frames from one of its steps to the next, by the network's own subsampling.
std::vector<int> PeriodsOf(ComponentList components, const Wiring& wiring) {
  std::vector<int> periods(wiring.inputs.size(), 1);
  for (size_t i = 0; i < components.size(); ++i) {
    const std::vector<Edge>& from = wiring.nodes[i].from;
    const int period = periods[from.front().signal];
    for (const Edge& edge : from) {
      Require(periods[edge.signal] == period,
              "component {} joins signals of one frame in {} and one in {}; both need the same "
              "subsampling",
              i + 1, period, periods[edge.signal]);
    }
    periods.push_back(period * components[i]->subsampling());
    Require(periods.back() <= kMostSubsampling, "the model keeps fewer than one frame in {}",
            kMostSubsampling);
  }
  return periods;
}

bool ShiftsOrSubsamples(const Component& component, const Wiring::Node& node) {
  const auto is_offset = [](int offset) { return offset != 0; };
  return component.subsampling() > 1 || std::ranges::any_of(component.time_offsets(), is_offset) ||
         std::ranges::any_of(node.from, is_offset, &Edge::offset);
}

/// Later frames don't change what a one-directional layer gives.
bool SeesTheSame(const Component& component, std::optional<FrameSpan> a,
                 std::optional<FrameSpan> b) {
  if (a && b && component.context() == Context::kPast) a->last = b->last;
  return a == b;
}

}  // namespace

FrameSpan FrameSpan::With(const FrameSpan& other) const {
  return {std::min(first, other.first), std::max(last, other.last),
          std::gcd(std::gcd(stride, other.stride), first - other.first)};
}

bool HasTimeStructure(ComponentList components, const Wiring& wiring) {
  for (size_t i = 0; i < components.size(); ++i) {
    if (ShiftsOrSubsamples(*components[i], wiring.nodes[i])) return true;
  }
  return false;
}

void CheckTiming(ComponentList components, const Wiring& wiring) {
  const Timing of_all(components, wiring);
  const auto runs_along = [](const auto& component) {
    return component->context() != Context::kFrame;
  };
  if (wiring.outputs.size() == 1 || std::ranges::none_of(components, runs_along) ||
      !HasTimeStructure(components, wiring)) {
    return;
  }
  for (const auto& [name, signal] : wiring.outputs) {
    const Timing own(components, wiring, 0, {signal});
    const auto span_of = [&](const Timing& timing, size_t i) {
      return timing.SpanOf(wiring.SignalOf(static_cast<int>(i)));
    };
    bool has_structure = false;
    for (size_t i = 0; i < components.size(); ++i)
      has_structure |= span_of(own, i) && ShiftsOrSubsamples(*components[i], wiring.nodes[i]);
    for (size_t i = 0; i < components.size(); ++i) {
      Require(
          !span_of(own, i) || !runs_along(components[i]) ||
              (has_structure && SeesTheSame(*components[i], span_of(own, i), span_of(of_all, i))),
          "component {}, {}, would see other frames for the output {} alone than for all outputs. "
          "Give the heads the same time offsets, or move those into the shared layers",
          i + 1, components[i]->type(), Quoted(name));
    }
  }
}

Timing::Timing(ComponentList components, const Wiring& wiring, int subsampling,
               std::vector<int> wanted)
    : spans_(wiring.signals()), taps_(components.size()) {
  if (wanted.empty()) {
    for (const Wiring::Output& output : wiring.outputs) wanted.push_back(output.signal);
  }
  std::vector<int> periods = PeriodsOf(components, wiring);
  const int own = wanted.empty() ? 1 : periods[wanted.front()];
  output_.stride = subsampling > 0 ? subsampling : own;
  Require(output_.stride % own == 0,
          "the model has an output for one frame in {}, so --{} must be a multiple of that, not {}",
          own, kSubsamplingFlag, subsampling);
  for (const int signal : wanted) {
    Require(periods[signal] == own,
            "all outputs need the same subsampling, but there are {} and {}", own, periods[signal]);
    Need(signal, output_);
  }
  if (!HasTimeStructure(components, wiring)) std::ranges::fill(periods, output_.stride);

  for (int node = static_cast<int>(components.size()) - 1; node >= 0; --node) {
    const int signal = wiring.SignalOf(node);
    std::optional<FrameSpan>& span = spans_[signal];
    if (!span) continue;
    if (components[node]->context() != Context::kFrame) {
      // It runs along its sequence, and so can skip no step.
      const FrameSpan all{0, output_.stride - periods[signal], periods[signal]};
      span = span->With(all);
      can_carry_state_ = can_carry_state_ && span == all;
    }
    for (const Edge& edge : wiring.nodes[node].from) {
      for (const int offset : components[node]->time_offsets()) {
        const int64_t frames = (int64_t{edge.offset} + offset) * periods[edge.signal];
        Require(span->first + frames >= -kMostContext && span->last + frames <= kMostContext,
                "component {} reaches beyond {} frames of context", node + 1, kMostContext);
        taps_[node].push_back({edge.signal, span->Shifted(static_cast<int>(frames))});
        Need(edge.signal, taps_[node].back().span);
      }
    }
  }

  std::optional<FrameSpan> input;
  for (const std::optional<FrameSpan>& span : std::span(spans_).first(wiring.inputs.size())) {
    if (span) input = span->With(input.value_or(*span));
  }
  input_ = input.value_or(output_);
}

void Timing::Need(int signal, const FrameSpan& span) {
  spans_[signal] = span.With(spans_[signal].value_or(span));
}

}  // namespace doppio

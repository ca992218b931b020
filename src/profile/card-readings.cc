#include "profile/card-readings.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/text.h"
#include "profile/figures.h"

namespace doppio {
namespace {

using Readings = std::span<const CardReading>;
using Sensor = std::optional<double> CardReading::*;

std::optional<double> Mean(Readings readings, Sensor sensor) {
  double sum = 0;
  int count = 0;
  for (const CardReading& reading : readings) {
    sum += (reading.*sensor).value_or(0);
    count += (reading.*sensor).has_value() ? 1 : 0;
  }
  return count > 0 ? std::optional(sum / count) : std::nullopt;
}

std::optional<double> Peak(Readings readings, Sensor sensor) {
  std::optional<double> peak;  // which is less than any value
  for (const CardReading& reading : readings) peak = std::max(peak, reading.*sensor);
  return peak;
}

/// The energy counter misses nothing between readings, but moves in steps, so it needs a while.
std::optional<double> MeanWatts(Readings readings) {
  constexpr double kLeastSeconds = 1;
  const CardReading& first = readings.front();
  const CardReading& last = readings.back();
  const double seconds = last.time_s - first.time_s;
  if (seconds >= kLeastSeconds && first.joules && last.joules && *last.joules > *first.joules) {
    return (*last.joules - *first.joules) / seconds;
  }
  return Mean(readings, &CardReading::watts);
}

/// Work that waits for memory loses less than the clock does, so this is an upper bound.
void AddThrottling(Readings readings, double working_s, CardState& state) {
  double to_power = 0;
  double to_heat = 0;
  for (const CardReading& reading : readings) {
    if (!reading.clock_mhz || !reading.top_clock_mhz) continue;
    if (*reading.clock_mhz >= *reading.top_clock_mhz) continue;
    const double lost = 1 - *reading.clock_mhz / *reading.top_clock_mhz;
    if (reading.is_slowed_by_heat) {
      to_heat += lost;
    } else if (reading.is_slowed_by_power) {
      to_power += lost;
    }
  }
  state.throttled_s = working_s * (to_power + to_heat) / readings.size();
  if (state.throttled_s > 0) state.throttled_by = to_heat > to_power ? "heat" : "power";
}

/// In a container NVML's process ids are not ours, so we count: one of them is this process. If it
/// lists none, it can't see them.
void AddSharing(Readings readings, CardState& state) {
  int with_others = 0;
  for (const CardReading& reading : readings) {
    const int others = reading.processes.value_or(0) - 1;
    if (others >= 0) state.other_processes = std::max(state.other_processes.value_or(0), others);
    with_others += others > 0 ? 1 : 0;
  }
  // What was measured at the end holds for as long as the others were there.
  if (with_others > 0) state.shared_s *= static_cast<double>(with_others) / readings.size();
}

}  // namespace

CardState StateDuring(const Stretch& stretch, Readings readings) {
  const auto after = [&](double time_s) {
    return std::ranges::upper_bound(readings, time_s, {}, &CardReading::time_s);
  };
  auto begin = after(stretch.end_s - stretch.seconds);
  const auto end = after(stretch.end_s);
  if (begin == end && begin != readings.begin()) --begin;
  const Readings within(begin, end);

  CardState state{.shared_s = stretch.away_share * stretch.working_s};
  if (within.empty()) return state;
  state.peak_celsius = Peak(within, &CardReading::celsius);
  state.watts = MeanWatts(within);
  state.peak_watts = std::max(Peak(within, &CardReading::watts), state.watts);
  state.clock_mhz = Mean(within, &CardReading::clock_mhz);
  state.utilization = Mean(within, &CardReading::utilization);
  if (state.watts) state.joules = *state.watts * stretch.seconds;
  AddSharing(within, state);
  AddThrottling(within, stretch.working_s - state.shared_s, state);
  return state;
}

CardState Joined(const CardState& first, double first_s, const CardState& second, double second_s) {
  const auto mean = [&](std::optional<double> a, std::optional<double> b) {
    return a && b ? std::optional((*a * first_s + *b * second_s) / (first_s + second_s))
                  : std::max(a, b);
  };
  const std::optional<double> watts = mean(first.watts, second.watts);
  return {.peak_celsius = std::max(first.peak_celsius, second.peak_celsius),
          .peak_watts = std::max(first.peak_watts, second.peak_watts),
          .watts = watts,
          .clock_mhz = mean(first.clock_mhz, second.clock_mhz),
          .utilization = mean(first.utilization, second.utilization),
          .joules = watts ? std::optional(*watts * (first_s + second_s)) : std::nullopt,
          .other_processes = std::max(first.other_processes, second.other_processes),
          .shared_s = first.shared_s + second.shared_s,
          .throttled_s = first.throttled_s + second.throttled_s,
          .throttled_by = (first.throttled_s > second.throttled_s ? first : second).throttled_by};
}

std::string Describe(const CardState& state) {
  std::vector<std::string> parts;
  if (state.peak_celsius) parts.push_back(fmt::format("up to {:.0f} C", *state.peak_celsius));
  if (state.watts) parts.push_back(fmt::format("{:.0f} W", *state.watts));
  if (state.joules) parts.push_back(WithPrefix(*state.joules, "J"));
  if (state.clock_mhz) {
    parts.push_back(Grouped(std::llround(*state.clock_mhz)) + " MHz" +
                    (state.throttled_by.empty() ? "" : " (cut by " + state.throttled_by + ")"));
  }
  if (state.utilization) parts.push_back("GPU-Util " + Percent(*state.utilization));
  if (const int others = state.other_processes.value_or(0); others > 0) {
    parts.push_back(fmt::format("{} other process{}", others, others == 1 ? "" : "es"));
  }
  std::string text;
  for (const std::string& part : parts) text += (text.empty() ? "Card: " : ", ") + part;
  return text.empty() ? text : text + ".";
}

}  // namespace doppio

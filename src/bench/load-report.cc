#include "bench/load-report.h"

#include <algorithm>
#include <cmath>

#include "profile/card-readings.h"
#include "profile/figures.h"
#include "profile/json.h"
#include "profile/text-table.h"

namespace doppio {
namespace {

CardState Overall(const Load& load) {
  CardState state;
  for (const LoadInterval& interval : load.intervals) {
    state = Joined(state, interval.end_s - interval.seconds, interval.card, interval.seconds);
  }
  return state;
}

/// A heat sink takes a while: the last quarter of a minute must have added no more than a degree.
bool HasSettled(const Load& load) {
  constexpr double kSteadySeconds = 15;
  const LoadInterval& last = load.intervals.back();
  std::optional<double> before;
  for (const LoadInterval& interval : load.intervals) {
    if (interval.end_s <= last.end_s - kSteadySeconds) before = interval.card.peak_celsius;
  }
  return before && last.card.peak_celsius && *last.card.peak_celsius <= *before + 1;
}

std::string Whole(const std::optional<double>& value) {
  return value ? fmt::format("{:.0f}", *value) : "-";
}

std::string Advise(const Load& load) {
  const Thresholds thresholds = ThresholdsAfter(load);
  std::string text;
  if (load.limit_celsius && load.limit_watts) {
    text += fmt::format("The card slows itself down at {} C or {} W.\n", Whole(load.limit_celsius),
                        Whole(load.limit_watts));
  }
  std::string flags;
  if (thresholds.celsius) flags += " --warn-temperature=" + Whole(thresholds.celsius);
  if (thresholds.watts) flags += " --warn-power=" + Whole(thresholds.watts);
  if (!flags.empty()) text += "To hear of anything beyond this load, train with" + flags + "\n";
  if (thresholds.celsius && !thresholds.has_settled) {
    text += "The temperature may still have been rising; try more --seconds.\n";
  }
  return text;
}

}  // namespace

Thresholds ThresholdsAfter(const Load& load) {
  // Room for a warmer day, but a warning before the card throttles.
  constexpr double kMarginCelsius = 5;
  constexpr double kMarginOfWatts = 1.05;
  const CardState state = Overall(load);
  Thresholds thresholds{.has_settled = HasSettled(load)};
  if (state.peak_celsius) {
    thresholds.celsius =
        std::min(*state.peak_celsius + kMarginCelsius, load.limit_celsius.value_or(INFINITY) - 1);
  }
  if (state.peak_watts) thresholds.watts = std::round(kMarginOfWatts * *state.peak_watts);
  return thresholds;
}

std::string FormatLoad(const Load& load) {
  TextTable table({"until,s", "TFLOP/s", "GPU-Util", "C", "W", "MHz", "throttled by"});
  double flops = 0;
  for (const LoadInterval& interval : load.intervals) {
    const CardState& card = interval.card;
    table.Add({fmt::format("{:.1f}", interval.end_s),
               Rounded(interval.flops / interval.seconds / 1e12),
               card.utilization ? Percent(*card.utilization) : "-", Whole(card.peak_celsius),
               Whole(card.watts), Whole(card.clock_mhz), card.throttled_by});
    flops += interval.flops;
  }
  const std::string card = Describe(Overall(load));
  return Wrapped(fmt::format("Products of {0} x {1} by {1} x {1} on {2}, {3}: {4}", load.size.batch,
                             load.size.hidden, load.device, load.precision,
                             WithPrefix(flops / load.intervals.back().end_s, "FLOP/s"))) +
         table.Format() + (card.empty() ? "" : Wrapped(card)) + Advise(load);
}

std::string FormatLoadJson(const Load& load) {
  Json intervals = Json::array();
  for (const LoadInterval& interval : load.intervals) {
    intervals.push_back({{"end_s", interval.end_s},
                         {"flops_per_s", interval.flops / interval.seconds},
                         {"card", ToJson(interval.card)}});
  }
  const Thresholds thresholds = ThresholdsAfter(load);
  return OneLine({{"format_version", kBenchFormatVersion},
                  {"kind", "load"},
                  {"subject", "load"},
                  {"device", load.device},
                  {"precision", load.precision},
                  {"hidden", load.size.hidden},
                  {"batch", load.size.batch},
                  {"intervals", intervals},
                  {"card", ToJson(Overall(load))},
                  {"limit_celsius", OrNull(load.limit_celsius)},
                  {"limit_watts", OrNull(load.limit_watts)},
                  {"warn_temperature", OrNull(thresholds.celsius)},
                  {"warn_power", OrNull(thresholds.watts)},
                  {"has_settled", thresholds.has_settled}}) +
         "\n";
}

}  // namespace doppio

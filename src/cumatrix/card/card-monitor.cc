#include "cumatrix/card/card-monitor.h"

#include <algorithm>
#include <exception>
#include <utility>

#include "base/log.h"
#include "profile/card-readings.h"

namespace doppio {
namespace {

/// Whether `value` reaches a threshold that is set and has not yet warned.
bool IsNews(std::optional<double> value, double threshold, bool& has_warned) {
  return threshold > 0 && value >= threshold && !std::exchange(has_warned, true);
}

void WarnIfBlind(const CardReading& reading, const MonitorOptions& options) {
  if (options.warn_celsius > 0 && !reading.celsius) {
    Warn("--warn-temperature can't warn: the card does not tell its temperature");
  }
  if (options.warn_watts > 0 && !reading.watts) {
    Warn("--warn-power can't warn: the card does not tell its power");
  }
}

}  // namespace

CardMonitor::CardMonitor(std::string pci_bus_id, const MonitorOptions& options)
    : pci_bus_id_(std::move(pci_bus_id)),
      options_(options),
      thread_([this](const std::stop_token& stop) { Watch(stop); }) {}

double CardMonitor::Now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

CardState CardMonitor::Take(const Stretch& stretch) {
  const std::scoped_lock lock(mutex_);
  CardState state = StateDuring(stretch, readings_);
  const auto later = std::ranges::upper_bound(readings_, stretch.end_s, {}, &CardReading::time_s);
  if (later != readings_.begin()) readings_.erase(readings_.begin(), later - 1);
  has_warned_of_heat_ = has_warned_of_power_ = false;
  return state;
}

void CardMonitor::Watch(const std::stop_token& stop) {
  try {
    const NvmlCard card(pci_bus_id_, options_.lookup);
    for (bool is_first = true; !stop.stop_requested(); is_first = false) {
      CardReading reading = card.Read();
      reading.time_s = Now();
      if (is_first) WarnIfBlind(reading, options_);
      Add(reading);
      std::unique_lock lock(mutex_);
      sleep_.wait_for(lock, stop, options_.period, [] { return false; });
    }
  } catch (const std::exception& error) {
    const bool was_asked_for = options_.warn_celsius > 0 || options_.warn_watts > 0;
    LogLine(was_asked_for ? "WARNING" : "LOG",
            fmt::format("The card's temperature and power are not watched: {}", error.what()));
  }
}

void CardMonitor::Add(const CardReading& reading) {
  std::unique_lock lock(mutex_);
  readings_.push_back(reading);
  const bool is_hot = IsNews(reading.celsius, options_.warn_celsius, has_warned_of_heat_);
  const bool is_hungry = IsNews(reading.watts, options_.warn_watts, has_warned_of_power_);
  lock.unlock();
  if (is_hot) {
    Warn("The card is at {:.0f} C, and --warn-temperature is {:g}", reading.celsius.value_or(0),
         options_.warn_celsius);
  }
  if (is_hungry) {
    Warn("The card draws {:.0f} W, and --warn-power is {:g}", reading.watts.value_or(0),
         options_.warn_watts);
  }
}

}  // namespace doppio

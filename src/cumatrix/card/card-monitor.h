// Reads a card's sensors on a thread of its own, so that no launch ever waits for NVML.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "cumatrix/card/nvml.h"
#include "profile/card-readings.h"
#include "profile/card-state.h"

namespace doppio {

struct MonitorOptions {
  double warn_celsius = 0;  // for these two, 0 is never
  double warn_watts = 0;
  std::chrono::milliseconds period{250};
  NvmlLookup lookup = FindInNvml;
};

/// If NVML fails, there are no readings, and nothing else changes.
class CardMonitor {
 public:
  /// Returns at once: NVML starts on the monitor's thread.
  explicit CardMonitor(std::string pci_bus_id, const MonitorOptions& options = {});

  /// The readings' clock, in seconds.
  static double Now();

  /// From the readings so far, without waiting for another. Forgets those that no later stretch
  /// needs, and lets each threshold warn once more.
  CardState Take(const Stretch& stretch);

 private:
  void Watch(const std::stop_token& stop);
  void Add(const CardReading& reading);

  std::string pci_bus_id_;
  MonitorOptions options_;
  std::mutex mutex_;  // for the next three; never held during a call of NVML's
  std::vector<CardReading> readings_;
  bool has_warned_of_heat_ = false;
  bool has_warned_of_power_ = false;
  std::condition_variable_any sleep_;
  std::jthread thread_;  // last, so that it stops first
};

}  // namespace doppio

// From a GPU's sensors to its CardState.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "profile/card-state.h"

namespace doppio {

/// The sensors at one moment. A card or its driver may lack any of them.
struct CardReading {
  double time_s = 0;  // on a steady clock
  std::optional<double> celsius;
  std::optional<double> watts;
  std::optional<double> joules;  // a counter that only rises
  std::optional<double> clock_mhz;
  std::optional<double> top_clock_mhz;
  std::optional<double> utilization;  // nvidia-smi's GPU-Util, from 0 to 1
  std::optional<int> processes;       // that have a context on the card
  bool is_slowed_by_power = false;
  bool is_slowed_by_heat = false;
};

/// A stretch of time on the readings' clock.
struct Stretch {
  double end_s = 0;
  double seconds = 0;
  double working_s = 0;   // of those, in which we had work for the card
  double away_share = 0;  // of the time that the card gave to others, as measured at the end
};

/// `readings` are in order of time. A stretch too short to hold one takes the last before it.
CardState StateDuring(const Stretch& stretch, std::span<const CardReading> readings);

/// The state of two stretches together, which took these times.
CardState Joined(const CardState& first, double first_s, const CardState& second, double second_s);

/// "Card: up to 61 C, ...", or nothing if no sensor answered.
std::string Describe(const CardState& state);

}  // namespace doppio

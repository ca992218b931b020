// Public header. What a GPU's sensors showed during a stretch of work, and what held it back.
#pragma once

#include <optional>
#include <span>
#include <string>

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

struct CardState {
  std::optional<double> peak_celsius;
  std::optional<double> peak_watts;
  std::optional<double> watts;  // this and the next two are means
  std::optional<double> clock_mhz;
  std::optional<double> utilization;
  std::optional<double> joules;        // of the whole card, whoever used it
  std::optional<int> other_processes;  // the most at one time
  double shared_s = 0;                 // lost to the turns of other processes; an estimate
  double throttled_s = 0;              // lost to a lowered clock, at most
  std::string throttled_by;            // "power" or "heat"; empty if it was not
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

/// "Card: 61 C at most, ...", or nothing if no sensor answered.
std::string Describe(const CardState& state);

}  // namespace doppio

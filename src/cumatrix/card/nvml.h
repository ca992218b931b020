// A card's sensors, through NVIDIA's management library. That comes with the driver and is loaded
// at run time, so the programs start without it.
#pragma once

#include <optional>
#include <string>

#include "profile/card-readings.h"
#include "profile/card-state.h"

namespace doppio {

/// Gives the address of NVML's function of this name, or null.
using NvmlLookup = void* (*)(const char* name);

void* FindInNvml(const char* name);

/// Whatever the card can't tell is left empty.
class NvmlCard {
 public:
  /// CUDA and NVML number the cards differently, but agree on their places on the bus. Throws if
  /// NVML is missing or does not know the card.
  explicit NvmlCard(const std::string& pci_bus_id, NvmlLookup lookup = FindInNvml);
  ~NvmlCard();
  NvmlCard(const NvmlCard&) = delete;
  NvmlCard& operator=(const NvmlCard&) = delete;

  /// All but the reading's time. It can take milliseconds.
  CardReading Read() const;

  std::optional<int> Processes() const;
  std::optional<double> Utilization() const;
  std::optional<double> FreeBytes() const;
  /// At which the card slows itself down.
  std::optional<double> LimitInCelsius() const;
  std::optional<double> LimitInWatts() const;

 private:
  /// Returns NVML's status.
  template <typename... Arguments>
  int Call(const char* name, Arguments... arguments) const;
  /// Calls name(card, arguments..., &result).
  template <typename Result, typename... Arguments>
  std::optional<Result> Ask(const char* name, Arguments... arguments) const;

  NvmlLookup lookup_;
  void* card_ = nullptr;
};

}  // namespace doppio

// Names, types and constants are those of NVIDIA's NVML API reference. Not every toolkit has its
// header.
#include "cumatrix/card/nvml.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdint>

#include "base/error.h"
#include "profile/card-readings.h"

namespace doppio {
namespace {

// nvmlReturn_t
constexpr int kSuccess = 0;
constexpr int kInsufficientSize = 7;
constexpr int kFunctionNotFound = 13;

constexpr int kSensorOnDie = 0;          // nvmlTemperatureSensors_t
constexpr int kMultiprocessorClock = 1;  // nvmlClockType_t
// nvmlTemperatureThresholds_t: where the hardware slows the card, and where the driver does.
constexpr int kSlowdownThreshold = 1;
constexpr int kGpuMaxThreshold = 3;

// Reasons for a low clock. The others, such as idleness, cost us nothing.
constexpr uint64_t kPowerReasons = 0x04 | 0x08 | 0x80;  // the cap, any slowdown, the power brake
constexpr uint64_t kHeatReasons = 0x20 | 0x40;          // by the driver, by the hardware

struct NvmlUtilization {
  unsigned gpu_percent;
  unsigned memory_percent;
};

struct NvmlMemory {
  uint64_t total_bytes;
  uint64_t free_bytes;
  uint64_t used_bytes;
};

template <typename Number>
std::optional<double> Scaled(std::optional<Number> value, double unit = 1) {
  return value ? std::optional(unit * *value) : std::nullopt;
}

}  // namespace

void* FindInNvml(const char* name) {
  static void* const library = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
  return library == nullptr ? nullptr : dlsym(library, name);
}

template <typename... Arguments>
int NvmlCard::Call(const char* name, Arguments... arguments) const {
  void* function = lookup_(name);
  if (function == nullptr) return kFunctionNotFound;
  return reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
}

template <typename Result, typename... Arguments>
std::optional<Result> NvmlCard::Ask(const char* name, Arguments... arguments) const {
  Result result{};
  if (Call(name, card_, arguments..., &result) != kSuccess) return std::nullopt;
  return result;
}

NvmlCard::NvmlCard(const std::string& pci_bus_id, NvmlLookup lookup) : lookup_(lookup) {
  const int started = Call("nvmlInit_v2");  // NVML counts its users
  Require(started != kFunctionNotFound, "NVML (libnvidia-ml.so.1) is not installed");
  Require(started == kSuccess, "NVML did not start (error {})", started);
  const int found = Call("nvmlDeviceGetHandleByPciBusId_v2", pci_bus_id.c_str(), &card_);
  if (found == kSuccess) return;
  Call("nvmlShutdown");
  Fail("NVML has no card at {} (error {})", pci_bus_id, found);
}

NvmlCard::~NvmlCard() { Call("nvmlShutdown"); }

CardReading NvmlCard::Read() const {
  std::optional<uint64_t> reasons = Ask<uint64_t>("nvmlDeviceGetCurrentClocksEventReasons");
  if (!reasons)
    reasons = Ask<uint64_t>("nvmlDeviceGetCurrentClocksThrottleReasons");  // its old name
  return {.celsius = Scaled(Ask<unsigned>("nvmlDeviceGetTemperature", kSensorOnDie)),
          .watts = Scaled(Ask<unsigned>("nvmlDeviceGetPowerUsage"), 1e-3),
          .joules = Scaled(Ask<uint64_t>("nvmlDeviceGetTotalEnergyConsumption"), 1e-3),
          .clock_mhz = Scaled(Ask<unsigned>("nvmlDeviceGetClockInfo", kMultiprocessorClock)),
          .top_clock_mhz = Scaled(Ask<unsigned>("nvmlDeviceGetMaxClockInfo", kMultiprocessorClock)),
          .utilization = Utilization(),
          .processes = Processes(),
          .is_slowed_by_power = (reasons.value_or(0) & kPowerReasons) != 0,
          .is_slowed_by_heat = (reasons.value_or(0) & kHeatReasons) != 0};
}

std::optional<int> NvmlCard::Processes() const {
  // Given no room for the list, NVML says how long it is.
  unsigned count = 0;
  void* no_list = nullptr;
  const int status = Call("nvmlDeviceGetComputeRunningProcesses_v3", card_, &count, no_list);
  if (status != kSuccess && status != kInsufficientSize) return std::nullopt;
  return static_cast<int>(count);
}

std::optional<double> NvmlCard::Utilization() const {
  const auto rates = Ask<NvmlUtilization>("nvmlDeviceGetUtilizationRates");
  return rates ? std::optional(rates->gpu_percent / 100.0) : std::nullopt;
}

std::optional<double> NvmlCard::FreeBytes() const {
  const auto memory = Ask<NvmlMemory>("nvmlDeviceGetMemoryInfo");
  return memory ? std::optional<double>(memory->free_bytes) : std::nullopt;
}

std::optional<double> NvmlCard::LimitInCelsius() const {
  const auto hardware = Ask<unsigned>("nvmlDeviceGetTemperatureThreshold", kSlowdownThreshold);
  const auto driver = Ask<unsigned>("nvmlDeviceGetTemperatureThreshold", kGpuMaxThreshold);
  return Scaled(hardware && driver ? std::min(hardware, driver) : std::max(hardware, driver));
}

std::optional<double> NvmlCard::LimitInWatts() const {
  return Scaled(Ask<unsigned>("nvmlDeviceGetEnforcedPowerLimit"), 1e-3);
}

}  // namespace doppio

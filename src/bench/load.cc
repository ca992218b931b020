#include "bench/load.h"

#include <algorithm>

#include "base/log.h"
#include "base/stop-signal.h"
#include "bench/timing.h"
#include "cumatrix/card/card-monitor.h"
#include "cumatrix/peaks.h"
#include "profile/card-readings.h"

namespace doppio {
namespace {

StepSize SizeOf(const Subject& product, BenchOptions options, bool is_gpu) {
  for (std::string* size : {&options.batch, &options.hidden}) {
    if (size->empty()) *size = is_gpu ? "4096" : "1024";
  }
  const std::vector<StepSize> sizes = SizesOf(product, options);
  Require(sizes.size() == 1, "load takes one --batch and one --hidden");
  return sizes.front();
}

/// Runs `burst` again and again, and sums the work up for each tenth of the time or each second.
std::vector<LoadInterval> Sustain(Device& device, const std::function<void()>& burst,
                                  double burst_flops, double seconds) {
  std::optional<CardMonitor> monitor;
  if (device.is_gpu()) monitor.emplace(device.pci_bus_id());
  // A load that is stopped still has results. And under MPS, a client that dies amid its kernels
  // can take the others with it.
  CatchStopSignals();
  Log("The load is on, for {:g} s", seconds);

  const int count = static_cast<int>(std::clamp(seconds, 1.0, 10.0));
  const double start_s = CardMonitor::Now();
  double now_s = start_s;
  std::vector<LoadInterval> intervals;
  do {
    const double begin_s = now_s;
    const double due_s = start_s + seconds * (intervals.size() + 1) / count;
    double flops = 0;
    do {
      burst();
      device.Synchronize();
      flops += burst_flops;
      now_s = CardMonitor::Now();
    } while (now_s < due_s && StopSignal() == 0);
    const double length_s = now_s - begin_s;
    const Stretch stretch{.end_s = now_s, .seconds = length_s, .working_s = length_s};
    intervals.push_back(
        {now_s - start_s, length_s, flops, monitor ? monitor->Take(stretch) : CardState()});
  } while (std::ssize(intervals) < count && StopSignal() == 0);
  return intervals;
}

void AddLimits(const std::string& pci_bus_id, Load& load) {
  try {
    const NvmlCard card(pci_bus_id);
    load.limit_celsius = card.LimitInCelsius();
    load.limit_watts = card.LimitInWatts();
  } catch (const Error&) {
    return;  // the monitor has said why
  }
}

}  // namespace

Load RunLoad(const BenchOptions& options) {
  const Subject product = SubjectOf("op:AddMatMat", options);
  const DeviceOptions device_options = OneDeviceOf(options);
  const StepSize size = SizeOf(product, options, device_options.use_gpu == "yes");
  Device device(device_options);
  Load load{device.name(), std::string(ToString(device.precision())), size};

  const std::function<void()> step = product.Prepare(device, size);
  const double step_flops = CountWork(device, step).flops;
  // Long enough for the wait after each burst to vanish.
  constexpr double kBurstSeconds = 10e-3;
  const int repeats =
      static_cast<int>(std::clamp(kBurstSeconds / BestSeconds(device, step, 1, 1), 1.0, 1000.0));
  device.WithoutProfile([&] {
    const Recording burst = device.Record([&] {
      for (int i = 0; i < repeats; ++i) step();
    });
    burst();  // records it
    device.Synchronize();
    load.intervals = Sustain(device, burst, repeats * step_flops, options.seconds);
  });
  if (device.is_gpu()) AddLimits(device.pci_bus_id(), load);
  return load;
}

}  // namespace doppio

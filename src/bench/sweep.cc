#include "bench/sweep.h"

#include "bench/timing.h"
#include "cumatrix/peaks.h"

namespace doppio {
namespace {

OpRecord TimeStep(Device& device, const std::function<void()>& step, double seconds) {
  OpRecord record = CountWork(device, step);
  const Tries tries = PlanTries(device, step, seconds);
  record.seconds = BestSeconds(device, step, tries.repeats, tries.count);
  return record;
}

}  // namespace

SweptDevice SweptDevice::Of(const Device& device, const Peaks& peaks) {
  return {device.name(), std::string(ToString(device.precision())), device.threads(), peaks};
}

Sweep RunSweep(const std::string& source, const BenchOptions& options) {
  const Subject subject = SubjectOf(source, options);
  const std::vector<StepSize> sizes = SizesOf(subject, options);
  Sweep sweep{.subject = source};
  for (const DeviceOptions& device_options : DevicesOf(options)) {
    Device device(device_options);
    Peaks peaks = CachedPeaks(device);
    for (const StepSize& size : sizes) {
      const OpRecord step = TimeStep(device, subject.Prepare(device, size), options.seconds);
      peaks = RaisedBy({.ops = {step}, .wall_s = step.seconds}, peaks);
      sweep.points.push_back({static_cast<int>(sweep.devices.size()), size, step});
    }
    sweep.devices.push_back(SweptDevice::Of(device, peaks));
  }
  return sweep;
}

Sweep RemeasurePeaks(const BenchOptions& options) {
  const BenchOptions usual;
  Require(options.batch.empty() && options.steps.empty() && options.hidden.empty() &&
              options.pass == usual.pass && options.fuse && options.seconds == usual.seconds,
          "peaks takes none of --batch, --steps, --hidden, --pass, --fuse and --seconds");
  Sweep sweep{.subject = "peaks"};
  for (const DeviceOptions& device_options : DevicesOf(options)) {
    Device device(device_options);
    const Peaks peaks = MeasurePeaks(device, /*tries=*/100);
    CachePeaks(device, peaks);
    sweep.devices.push_back(SweptDevice::Of(device, peaks));
  }
  return sweep;
}

}  // namespace doppio

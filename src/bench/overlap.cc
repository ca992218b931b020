#include "bench/overlap.h"

#include <algorithm>

#include "bench/timing.h"
#include "cumatrix/peaks.h"
#include "profile/figures.h"
#include "profile/json.h"
#include "profile/kernel-facts.h"
#include "profile/text-table.h"

namespace doppio {
namespace {

// From this overlap on, there is nothing left to explain.
constexpr double kNearlyAll = 0.8;

}  // namespace

double OverlapPoint::overlap() const {
  return std::clamp(2 * (1 - pair.seconds / one_stream_s), 0.0, 1.0);
}

OverlapPoint MeasureOverlap(Device& device, const Subject& subject, const StepSize& size,
                            double seconds) {
  const std::function<void()> first = subject.Prepare(device, size);
  const std::function<void()> second = subject.Prepare(device, size);
  const auto both = [&] {
    first();
    second();
  };
  device.WatchKernels();
  device.TakeKernels();
  OverlapPoint point{.size = size, .pair = CountWork(device, both)};
  point.kernels = device.TakeKernels();

  // Each stream gets a long chain of calls, so that the fork and the join weigh nothing.
  const Tries tries = PlanTries(device, both, seconds / 2);
  const auto chain = [&](const std::function<void()>& op) {
    for (int i = 0; i < tries.repeats; ++i) op();
  };
  const auto on_two_streams = [&] {
    // Side streams are equals, whereas the main one would go first.
    device.Beside([&] { chain(first); });
    device.Beside([&] { chain(second); });
  };
  point.one_stream_s = BestSeconds(device, both, tries.repeats, tries.count);
  point.pair.seconds = BestSeconds(device, on_two_streams, 1, tries.count) / tries.repeats;
  return point;
}

OverlapSweep RunOverlapSweep(const std::string& source, const BenchOptions& options) {
  Require(source.starts_with("op:"), "--overlap needs an op, such as op:AddMatMat");
  const Subject subject = SubjectOf(source, options);
  BenchOptions growing = options;
  if (growing.hidden.empty()) growing.hidden = "128,256,512,1024,2048,4096";
  const std::vector<StepSize> sizes = SizesOf(subject, growing);
  const DeviceOptions device_options = OneDeviceOf(options);
  Require(device_options.use_gpu == "yes", "--overlap needs a GPU, since the CPU has no streams");

  Device device(device_options);
  OverlapSweep sweep{.subject = source, .device = SweptDevice::Of(device, CachedPeaks(device))};
  for (const StepSize& size : sizes) {
    const OpRecord& pair =
        sweep.points.emplace_back(MeasureOverlap(device, subject, size, options.seconds)).pair;
    sweep.device.peaks = RaisedBy({.ops = {pair}, .wall_s = pair.seconds}, sweep.device.peaks);
  }
  return sweep;
}

std::string_view WhatStops(const OverlapPoint& point, const Peaks& peaks) {
  if (point.overlap() >= kNearlyAll) return "nothing";
  const Standing standing = StandingOf(point.pair, peaks);
  if (standing.share >= kNearPeak && standing.bound != Bound::kLatency) {
    return ToString(standing.bound);
  }
  if (point.one_stream_s < 2 * peaks.op_seconds * point.pair.calls) return "launches";
  // The card's units have time to spare, so the second op's blocks must be waiting for room.
  if (point.pair.calls == 2 && point.kernels.size() == 1) {  // each is one kernel of ours
    const KernelFacts& facts = point.kernels.front().facts;
    if (facts.room > 0 && 2 * facts.blocks() > facts.room) return facts.scarcest;
  }
  return "multiprocessors";
}

std::string FormatOverlap(const OverlapSweep& sweep) {
  const SweptDevice& device = sweep.device;
  TextTable table({"hidden", "batch", "one stream,us", "two streams,us", "overlap", "TFLOP/s",
                   "of peak", "stopped by"});
  for (const OverlapPoint& point : sweep.points) {
    table.Add({std::to_string(point.size.hidden), std::to_string(point.size.batch),
               Rounded(1e6 * point.one_stream_s), Rounded(1e6 * point.pair.seconds),
               Percent(point.overlap()), Rounded(point.pair.flops / point.pair.seconds / 1e12),
               ShareOfPeak(StandingOf(point.pair, device.peaks)),
               std::string(WhatStops(point, device.peaks))});
  }
  return Wrapped(fmt::format("Two of {} on {}, {}", sweep.subject, device.name, device.precision)) +
         table.Format();
}

std::string FormatOverlapJson(const OverlapSweep& sweep) {
  const SweptDevice& device = sweep.device;
  Json points = Json::array();
  for (const OverlapPoint& point : sweep.points) {
    points.push_back({{"hidden", point.size.hidden},
                      {"batch", point.size.batch},
                      {"flops", point.pair.flops},
                      {"bytes", point.pair.bytes},
                      {"one_stream_s", point.one_stream_s},
                      {"two_streams_s", point.pair.seconds},
                      {"overlap", point.overlap()},
                      {"of_peak", StandingOf(point.pair, device.peaks).share},
                      {"stopped_by", WhatStops(point, device.peaks)}});
  }
  return OneLine({{"format_version", kBenchFormatVersion},
                  {"kind", "overlap"},
                  {"subject", sweep.subject},
                  {"device", device.name},
                  {"precision", device.precision},
                  {"peaks", ToJson(device.peaks)},
                  {"points", points}}) +
         "\n";
}

}  // namespace doppio

#include "bench/sweep-report.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/text.h"
#include "profile/figures.h"
#include "profile/json.h"
#include "profile/text-table.h"

namespace doppio {
namespace {

bool IsOnGpu(const Sweep& sweep, const SweepPoint& point) {
  return sweep.devices[point.device].threads == 0;
}

/// The CPU's points that `point` is measured against.
std::vector<SweepPoint> Baselines(const Sweep& sweep, const SweepPoint& point) {
  std::vector<SweepPoint> found;
  std::ranges::copy_if(sweep.points, std::back_inserter(found), [&](const SweepPoint& other) {
    return other.size == point.size && !IsOnGpu(sweep, other);
  });
  if (found.empty()) return found;
  const auto precision = [&](const SweepPoint& p) { return sweep.devices[p.device].precision; };
  const bool has_same = std::ranges::count(found, precision(point), precision) > 0;
  const std::string wanted = precision(has_same ? point : found.front());
  std::erase_if(found, [&](const SweepPoint& other) { return precision(other) != wanted; });
  return found;
}

std::string SizeCell(int size) { return size > 0 ? std::to_string(size) : "-"; }

std::string Times(const std::optional<double>& ratio) {
  return ratio ? fmt::format("{:.2f}", *ratio) : "-";
}

std::string DescribePeaks(const SweptDevice& device) {
  const Peaks& peaks = device.peaks;
  return Wrapped(fmt::format(
      "{}, {}: {} ns for each op; peaks of {}, {} in memory and {} in cache{}.", device.name,
      device.precision, Grouped(std::llround(1e9 * peaks.op_seconds)),
      WithPrefix(peaks.flops_per_s, "FLOP/s"), WithPrefix(peaks.memory_bytes_per_s, "B/s"),
      WithPrefix(peaks.cache_bytes_per_s, "B/s"),
      peaks.bus_bytes_per_s > 0
          ? ", and " + WithPrefix(peaks.bus_bytes_per_s, "B/s") + " on the bus"
          : ""));
}

std::string FormatPoints(const Sweep& sweep) {
  TextTable table({"device", "hidden", "batch", "steps", "ops", "us/step", "frames/s", "TFLOP/s",
                   "of peak", "x one", "each", "x all"});
  for (const SweepPoint& point : sweep.points) {
    const SweptDevice& device = sweep.devices[point.device];
    const OpRecord& step = point.step;
    const SpeedUp speed_up = SpeedUpOf(sweep, point);
    table.Add(
        {fmt::format("{} {}", IsOnGpu(sweep, point) ? "gpu" : fmt::format("cpu:{}", device.threads),
                     device.precision),
         SizeCell(point.size.hidden), SizeCell(point.size.batch), SizeCell(point.size.steps),
         std::to_string(step.calls), Rounded(1e6 * step.seconds),
         Grouped(std::llround(point.size.frames() / step.seconds)),
         Rounded(step.flops / step.seconds / 1e12), ShareOfPeak(StandingOf(step, device.peaks)),
         Times(speed_up.over_one_thread), speed_up.efficiency ? Percent(*speed_up.efficiency) : "-",
         Times(speed_up.over_most_threads)});
  }
  return table.Format();
}

std::string DescribeCrossover(const Sweep& sweep) {
  const auto gpus = std::ranges::count(sweep.devices, 0, &SweptDevice::threads);
  if (gpus == 0 || gpus == std::ssize(sweep.devices)) return "";
  const std::optional<SweepPoint> point = FindCrossover(sweep);
  if (!point) return "The GPU has not overtaken the CPU at the largest of these sizes.\n";
  return Wrapped(fmt::format("The GPU is faster from {} a step on (hidden {}, batch {}, steps {}).",
                             WithPrefix(point->step.flops, "FLOP"), SizeCell(point->size.hidden),
                             SizeCell(point->size.batch), SizeCell(point->size.steps)));
}

Json SizeOrNull(int size) { return size > 0 ? Json(size) : Json(); }

Json SizeToJson(const StepSize& size) {
  return {{"hidden", SizeOrNull(size.hidden)},
          {"batch", size.batch},
          {"steps", SizeOrNull(size.steps)}};
}

}  // namespace

SpeedUp SpeedUpOf(const Sweep& sweep, const SweepPoint& point) {
  const std::vector<SweepPoint> baselines = Baselines(sweep, point);
  if (baselines.empty()) return {};
  const auto threads = [&](const SweepPoint& p) { return sweep.devices[p.device].threads; };
  const auto [fewest, most] = std::ranges::minmax(baselines, {}, threads);
  SpeedUp speed_up{.over_most_threads = most.step.seconds / point.step.seconds};
  if (threads(fewest) == 1) {
    speed_up.over_one_thread = fewest.step.seconds / point.step.seconds;
    if (threads(point) > 0) speed_up.efficiency = *speed_up.over_one_thread / threads(point);
  }
  return speed_up;
}

std::optional<SweepPoint> FindCrossover(const Sweep& sweep) {
  std::vector<SweepPoint> points = sweep.points;
  std::ranges::stable_sort(points, std::greater(), [](const SweepPoint& point) {
    return std::pair(point.step.flops, point.step.bytes);
  });
  std::optional<SweepPoint> crossover;
  for (const SweepPoint& point : points) {
    if (!IsOnGpu(sweep, point)) continue;
    const SweepPoint* fastest = &point;
    for (const SweepPoint& other : points) {
      if (other.size == point.size && other.step.seconds < fastest->step.seconds) fastest = &other;
    }
    if (!IsOnGpu(sweep, *fastest) || Baselines(sweep, point).empty()) break;
    crossover = *fastest;
  }
  return crossover;
}

std::string FormatSweep(const Sweep& sweep) {
  std::string text = sweep.points.empty() ? "" : FormatPoints(sweep);
  for (const SweptDevice& device : sweep.devices) text += DescribePeaks(device);
  return sweep.points.empty() ? text : text + DescribeCrossover(sweep);
}

std::string FormatSweepJson(const Sweep& sweep) {
  Json devices = Json::array();
  for (const SweptDevice& device : sweep.devices) {
    devices.push_back({{"name", device.name},
                       {"precision", device.precision},
                       {"threads", SizeOrNull(device.threads)},
                       {"peaks", ToJson(device.peaks)}});
  }
  Json points = Json::array();
  for (const SweepPoint& point : sweep.points) {
    const SpeedUp speed_up = SpeedUpOf(sweep, point);
    const Standing standing = StandingOf(point.step, sweep.devices[point.device].peaks);
    points.emplace_back(SizeToJson(point.size))
        .update({{"device", point.device},
                 {"ops", point.step.calls},
                 {"seconds", point.step.seconds},
                 {"flops", point.step.flops},
                 {"bytes", point.step.bytes},
                 {"frames_per_s", point.size.frames() / point.step.seconds},
                 {"of_peak", standing.share},
                 {"bound_by", ToString(standing.bound)},
                 {"over_one_thread", OrNull(speed_up.over_one_thread)},
                 {"efficiency", OrNull(speed_up.efficiency)},
                 {"over_most_threads", OrNull(speed_up.over_most_threads)}});
  }
  const std::optional<SweepPoint> crossover = FindCrossover(sweep);
  return OneLine({{"format_version", kBenchFormatVersion},
                  {"kind", "sweep"},
                  {"subject", sweep.subject},
                  {"devices", devices},
                  {"points", points},
                  {"gpu_faster_from", crossover ? SizeToJson(crossover->size) : Json()}}) +
         "\n";
}

}  // namespace doppio

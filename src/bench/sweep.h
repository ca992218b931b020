// Times a subject at every combination of some sizes and devices.
#pragma once

#include <string>
#include <vector>

#include "bench/options.h"
#include "profile/roofline.h"

namespace doppio {

struct SweptDevice {
  std::string name;
  std::string precision;
  int threads;  // 0 for a GPU
  Peaks peaks;

  static SweptDevice Of(const Device& device, const Peaks& peaks);
};

struct SweepPoint {
  int device;  // in Sweep::devices
  StepSize size;
  OpRecord step;  // its ops, time and work
};

struct Sweep {
  std::string subject;
  std::vector<SweptDevice> devices;
  std::vector<SweepPoint> points;
};

Sweep RunSweep(const std::string& source, const BenchOptions& options);

/// No points: measures the devices' peaks with care, and puts them in the cache.
Sweep RemeasurePeaks(const BenchOptions& options);

}  // namespace doppio

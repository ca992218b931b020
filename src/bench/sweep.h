// Times a subject at every combination of some sizes and devices.
#pragma once

#include <string>
#include <vector>

#include "base/command-line.h"
#include "bench/subject.h"
#include "profile/roofline.h"

namespace doppio {

/// Each string is a list with commas between its values; an empty one stands for the default.
struct SweepOptions {
  std::string batch;
  std::string steps;
  std::string hidden;
  std::string threads;
  std::string precision;
  std::string device;
  int gpu_id = -1;
  std::string pass = "train";
  bool fuse = true;
  float seconds = 0.3F;

  void Register(CommandLine& command_line);
};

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

/// What the options ask for. These throw if an option does not apply.
Subject SubjectOf(const std::string& source, const SweepOptions& options);
std::vector<StepSize> SizesOf(const Subject& subject, const SweepOptions& options);
/// Where only one device can be timed: by default the GPU, or else the CPU with all its cores.
DeviceOptions OneDeviceOf(SweepOptions options);

Sweep RunSweep(const std::string& source, const SweepOptions& options);

/// No points: measures the devices' peaks with care, and puts them in the cache.
Sweep RemeasurePeaks(const SweepOptions& options);

}  // namespace doppio

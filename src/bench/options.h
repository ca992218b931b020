// The flags of nnet-bench, and the subjects, sizes and devices that they ask for.
#pragma once

#include <string>
#include <vector>

#include "base/command-line.h"
#include "bench/subject.h"

namespace doppio {

/// Of all that --json writes. Its "kind" says which of the three results it is.
inline constexpr int kBenchFormatVersion = 1;

/// Each string is a list with commas between its values; an empty one stands for the default.
struct BenchOptions {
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

/// These throw if an option does not apply.
Subject SubjectOf(const std::string& source, const BenchOptions& options);
std::vector<StepSize> SizesOf(const Subject& subject, const BenchOptions& options);
std::vector<DeviceOptions> DevicesOf(const BenchOptions& options);
/// Where only one device can be timed: by default the GPU, or else the CPU with all its cores.
DeviceOptions OneDeviceOf(BenchOptions options);

}  // namespace doppio

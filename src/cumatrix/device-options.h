// Public header.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/command-line.h"

namespace doppio {

/// What matrix products may round their operands to. Sums and stored values are always fp32.
enum class Precision {
  kFp32,
  kTf32,   // 10 bits of mantissa
  kMixed,  // bfloat16: 7 bits of mantissa, and half the bytes
};

std::string_view ToString(Precision precision);

enum class ProfileMode { kSampled, kFull, kOff };

/// Internal. Which device a job would run faster on.
struct DevicePreference {
  bool wants_gpu = true;
  std::string reason;  // follows "because"
};

/// The flags that choose and set up a device, as the user wrote them.
struct DeviceOptions {
  std::string use_gpu = "auto";  // $DOPPIO_USE_GPU overrides this
  std::string precision;         // empty: $DOPPIO_PRECISION, or else the device's default
  int num_threads = 0;           // 0: $OMP_NUM_THREADS, or else the cores that we may use
  std::string profile = "sampled";
  int gpu_id = -1;               // among the cards that CUDA shows us; -1: the freest
  std::string gpu_memory_limit;  // as in "4G"; empty: none
  std::string gpu_priority = "normal";

  void Register(CommandLine& command_line);

  // Internal from here on: these are no flags.

  /// The flags that an error tells the user to lower when the GPU's memory runs out.
  std::string memory_flags = "the batch size";
  int local_rank = -1;          // among the ranks of this machine, which take its cards in turn
  DevicePreference preference;  // what "auto" follows
  bool is_worker = false;

  /// For one of several threads that each run ops on the host's memory. It is the CPU whatever the
  /// environment says, and it logs nothing.
  static DeviceOptions ForWorker() {
    return {.precision = "fp32", .num_threads = 1, .profile = "off", .is_worker = true};
  }
};

}  // namespace doppio

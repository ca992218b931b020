#include "cumatrix/card/device-choice.h"

#include <unistd.h>

#include <array>
#include <cstdlib>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"

namespace doppio {
namespace {

enum class UseGpu { kAuto, kYes, kNo, kOptional, kWait };
enum class Priority { kNormal, kHigh };

// Each in the order of its enum.
constexpr std::array<std::string_view, 5> kUseGpuWords = {"auto", "yes", "no", "optional", "wait"};
constexpr std::array<std::string_view, 3> kPrecisionWords = {"fp32", "tf32", "mixed"};
constexpr std::array<std::string_view, 3> kProfileWords = {"sampled", "full", "off"};
constexpr std::array<std::string_view, 2> kPriorityWords = {"normal", "high"};

std::string_view Variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

UseGpu ParseUseGpu(const DeviceOptions& options) {
  const auto flag = Choose<UseGpu>("--use-gpu", options.use_gpu, kUseGpuWords);
  const std::string_view variable = Variable("DOPPIO_USE_GPU");
  return variable.empty() ? flag : Choose<UseGpu>("DOPPIO_USE_GPU", variable, kUseGpuWords);
}

std::optional<Precision> ParsePrecision(const DeviceOptions& options) {
  if (!options.precision.empty()) {
    return Choose<Precision>("--precision", options.precision, kPrecisionWords);
  }
  const std::string_view variable = Variable("DOPPIO_PRECISION");
  if (variable.empty()) return std::nullopt;
  return Choose<Precision>("DOPPIO_PRECISION", variable, kPrecisionWords);
}

GpuRequest RequestFor(const DeviceOptions& options, UseGpu use_gpu) {
  Require(options.gpu_id >= -1, "--gpu-id: expected -1 or more but found {}", options.gpu_id);
  const auto priority = Choose<Priority>("--gpu-priority", options.gpu_priority, kPriorityWords);
  return {.precision = ParsePrecision(options),
          .waits = use_gpu == UseGpu::kWait,
          .card = options.gpu_id < 0 ? std::nullopt : std::optional(options.gpu_id),
          .local_rank = options.local_rank,
          .has_priority = priority == Priority::kHigh,
          .memory_limit = {options.gpu_memory_limit, options.memory_flags}};
}

void WarnOfGpuFlags(const DeviceOptions& options) {
  if (options.gpu_id >= 0) Warn("--gpu-id changes nothing on the CPU");
  if (!options.gpu_memory_limit.empty()) Warn("--gpu-memory-limit changes nothing on the CPU");
  if (options.gpu_priority != "normal") Warn("--gpu-priority changes nothing on the CPU");
}

InstructionSet ChooseInstructionSet() {
  const std::string_view limit = Variable("DOPPIO_CPU_LIMIT");
  if (limit.empty()) return SupportedInstructionSet();
  return std::min(SupportedInstructionSet(),
                  Choose<InstructionSet>("DOPPIO_CPU_LIMIT", limit, kInstructionSetWords));
}

}  // namespace

std::string_view ToString(Precision precision) {
  return kPrecisionWords[static_cast<int>(precision)];
}

void DeviceOptions::Register(CommandLine& command_line) {
  command_line.Add("use-gpu", &use_gpu,
                   "auto: the GPU if there is one, unless a trainer's steps are too small for it; "
                   "optional: the GPU if there is one; yes: fail without one; wait: wait "
                   "for a free one; no. DOPPIO_USE_GPU overrides this");
  command_line.Add("precision", &precision,
                   "fp32|tf32|mixed, for the operands of matrix products. The default is "
                   "DOPPIO_PRECISION, or else mixed on the GPU and fp32 on the CPU");
  command_line.Add("num-threads", &num_threads,
                   "Threads for work on the CPU; 0 means OMP_NUM_THREADS, or else the cores that "
                   "this process may use");
  command_line.Add("profile", &profile,
                   "sampled: time a sample of the GPU's steps; full: time every call; off");
  command_line.Add(
      "gpu-id", &gpu_id,
      "The card to use, counted from 0 within CUDA_VISIBLE_DEVICES; -1 means the freest");
  command_line.Add("gpu-memory-limit", &gpu_memory_limit,
                   "Fail rather than put more than this on the GPU, as in 500M or 4G");
  command_line.Add(
      "gpu-priority", &gpu_priority,
      "normal|high, for our streams. Against other processes it can count only under MPS");
}

bool HasNvidiaDevices() { return access("/dev/nvidiactl", F_OK) == 0; }

std::shared_ptr<Backend> OpenBackend(const DeviceOptions& options) {
  if (options.is_worker)
    return OpenCpu(options.num_threads, ChooseInstructionSet(), Precision::kFp32);
  const UseGpu use_gpu = ParseUseGpu(options);
  const GpuRequest request = RequestFor(options, use_gpu);
  Require(options.num_threads >= 0, "--num-threads: expected 0 or more but found {}",
          options.num_threads);

  GpuOrReason choice;
  const bool is_auto = use_gpu == UseGpu::kAuto;
  if (is_auto ? options.preference.wants_gpu : use_gpu != UseGpu::kNo) choice = OpenGpu(request);
  if (is_auto && choice.reason.empty()) choice.reason = options.preference.reason;
  Require(choice.gpu || (use_gpu != UseGpu::kYes && use_gpu != UseGpu::kWait),
          "a GPU was asked for, but {}. Try --use-gpu=no or DOPPIO_USE_GPU=no", choice.reason);

  auto backend = choice.gpu
                     ? choice.gpu
                     : OpenCpu(options.num_threads, ChooseInstructionSet(), request.precision);
  if (choice.has_card) Warn("The GPU is not used, because {}", std::exchange(choice.reason, ""));
  Log("Running on {}, in {}{}", backend->name(), ToString(backend->precision()),
      choice.reason.empty() ? "" : ", because " + choice.reason);
  if (!choice.gpu) WarnOfGpuFlags(options);
  return backend;
}

ProfileMode ParseProfileMode(const DeviceOptions& options) {
  return Choose<ProfileMode>("--profile", options.profile, kProfileWords);
}

}  // namespace doppio

#include "cumatrix/device-choice.h"

#include <array>
#include <cstdlib>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"

namespace doppio {
namespace {

enum class UseGpu { kAuto, kYes, kNo, kOptional, kWait };

// Each in the order of its enum.
constexpr std::array kUseGpuWords = {"auto", "yes", "no", "optional", "wait"};
constexpr std::array kPrecisionWords = {"fp32", "tf32", "mixed"};
constexpr std::array kProfileWords = {"sampled", "full", "off"};

template <typename Enum>
Enum Choose(std::string_view source, std::string_view word, std::span<const char* const> words) {
  const auto found = std::ranges::find(words, word);
  if (found != words.end()) return static_cast<Enum>(found - words.begin());
  std::string choices;
  for (const char* choice : words) choices += fmt::format("{}|", choice);
  choices.pop_back();
  Fail("{}: expected {} but found {}", source, choices, Quoted(word));
}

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
                   "auto|optional: the GPU if there is one; yes: fail without one; wait: wait "
                   "for a free one; no. DOPPIO_USE_GPU overrides this");
  command_line.Add("precision", &precision,
                   "fp32|tf32|mixed, for the operands of matrix products. The default is "
                   "DOPPIO_PRECISION, or else mixed on the GPU and fp32 on the CPU");
  command_line.Add("num-threads", &num_threads,
                   "Threads for work on the CPU; 0 means OMP_NUM_THREADS, or else the cores that "
                   "this process may use");
  command_line.Add("profile", &profile,
                   "sampled: time a sample of the GPU's steps; full: time every call; off");
}

std::shared_ptr<Backend> OpenBackend(const DeviceOptions& options) {
  const UseGpu use_gpu = ParseUseGpu(options);
  const std::optional<Precision> precision = ParsePrecision(options);
  Require(options.num_threads >= 0, "--num-threads: expected 0 or more but found {}",
          options.num_threads);

  GpuOrReason choice;
  if (use_gpu != UseGpu::kNo) choice = OpenGpu(precision, use_gpu == UseGpu::kWait);
  Require(choice.gpu || (use_gpu != UseGpu::kYes && use_gpu != UseGpu::kWait),
          "a GPU was asked for, but {}. Try --use-gpu=no or DOPPIO_USE_GPU=no", choice.reason);

  auto backend =
      choice.gpu ? choice.gpu : OpenCpu(options.num_threads, ChooseInstructionSet(), precision);
  Log("Running on {}, in {}{}", backend->name(), ToString(backend->precision()),
      choice.reason.empty() ? "" : ", because " + choice.reason);
  return backend;
}

ProfileMode ParseProfileMode(const DeviceOptions& options) {
  return Choose<ProfileMode>("--profile", options.profile, kProfileWords);
}

}  // namespace doppio

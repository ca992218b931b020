#include "bench/options.h"

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "base/cores.h"
#include "base/text.h"

namespace doppio {
namespace {

std::vector<std::string> Words(const std::string& list, std::vector<std::string> usual) {
  const std::vector<std::string_view> words = Split(list, ",");
  return words.empty() ? std::move(usual) : std::vector<std::string>(words.begin(), words.end());
}

std::vector<int> Numbers(std::string_view flag, const std::string& list, std::vector<int> usual) {
  std::vector<int> numbers = InContext(flag, [&] { return ParsePositiveList(list); });
  return numbers.empty() ? std::move(usual) : std::move(numbers);
}

std::vector<std::string> PrecisionsOf(std::string_view kind, const std::string& list) {
  std::vector<std::string> precisions;
  for (std::string word : Words(list, {""})) {
    Require(word.empty() || word == "fp32" || word == "tf32" || word == "mixed",
            "--precision: expected fp32, tf32 or mixed but found {}", Quoted(word));
    if (kind == "cpu" && word == "tf32") word = "fp32";
    if (std::ranges::count(precisions, word) == 0) precisions.push_back(word);
  }
  return precisions;
}

}  // namespace

void BenchOptions::Register(CommandLine& command_line) {
  command_line.Add("batch", &batch, "Frames in a step (256), or streams of a recurrent model (16)");
  command_line.Add("steps", &steps, "Time steps of a recurrent model (20)");
  command_line.Add("hidden", &hidden, "Values for H in a description, or an op's columns (512)");
  command_line.Add("num-threads", &threads, "Numbers of CPU threads (1, and all cores)");
  command_line.Add("precision", &precision, "Any of fp32, tf32 and mixed (each device's default)");
  command_line.Add("device", &device, "Any of cpu and gpu (both, if there is a GPU)");
  command_line.Add("gpu-id", &gpu_id, "The card to use; -1 means the freest");
  command_line.Add("pass", &pass, "train|forward: what a model's step is");
  command_line.Add("fuse", &fuse, "Run neighbouring components as one op where possible");
  command_line.Add("seconds", &seconds,
                   "Spent on each point, of which the best try counts; or on all of 'load', where "
                   "the default is 60");
}

std::vector<DeviceOptions> DevicesOf(const BenchOptions& options) {
  const char* forced = std::getenv("DOPPIO_USE_GPU");
  Require(forced == nullptr || *forced == '\0', "--device chooses here; unset DOPPIO_USE_GPU");
  std::vector<std::string> usual_kinds = {"cpu"};
  if (options.device.empty() && Device::HasGpu(options.gpu_id)) usual_kinds.emplace_back("gpu");
  std::vector<int> usual_threads = {1};
  if (UsableCores() > 1) usual_threads.push_back(UsableCores());

  const std::vector<std::string> kinds = Words(options.device, usual_kinds);
  Require(options.threads.empty() || std::ranges::count(kinds, "cpu") > 0,
          "--num-threads needs cpu in --device");
  Require(options.gpu_id == -1 || std::ranges::count(kinds, "gpu") > 0,
          "--gpu-id needs a GPU, and gpu in --device");
  std::vector<DeviceOptions> devices;
  for (const std::string& kind : kinds) {
    Require(kind == "cpu" || kind == "gpu", "--device: expected cpu or gpu but found {}",
            Quoted(kind));
    Require(kind == "cpu" || Device::HasGpu(options.gpu_id),
            "--device=gpu, but there is no GPU to use");
    for (const std::string& precision : PrecisionsOf(kind, options.precision)) {
      if (kind == "gpu") {
        devices.push_back({.use_gpu = "yes",
                           .precision = precision,
                           .gpu_id = options.gpu_id,
                           .memory_flags = "--batch or --hidden"});
        continue;
      }
      for (const int threads : Numbers("--num-threads", options.threads, usual_threads)) {
        devices.push_back({.use_gpu = "no", .precision = precision, .num_threads = threads});
      }
    }
  }
  return devices;
}

Subject SubjectOf(const std::string& source, const BenchOptions& options) {
  Require(options.pass == "train" || options.pass == "forward",
          "--pass: expected train|forward but found {}", Quoted(options.pass));
  Require(options.seconds >= 0, "--seconds can't be negative");
  Subject subject(source, options.pass == "train", options.fuse);
  Require(!subject.is_op() || (options.pass == "train" && options.fuse),
          "--pass and --fuse need a model");
  return subject;
}

std::vector<StepSize> SizesOf(const Subject& subject, const BenchOptions& options) {
  Require(subject.has_hidden_size() || options.hidden.empty(),
          "--hidden needs an op, or a description with H for a size, as in "
          "net:40,2*sigmoid:H,softmax:10");
  Require(subject.needs_sequences() || options.steps.empty(),
          "--steps needs a recurrent model or a TDNN");
  std::vector<StepSize> sizes;
  for (const int hidden :
       Numbers("--hidden", options.hidden, {subject.has_hidden_size() ? 512 : 0})) {
    for (const int batch :
         Numbers("--batch", options.batch, {subject.needs_sequences() ? 16 : 256})) {
      for (const int steps :
           Numbers("--steps", options.steps, {subject.needs_sequences() ? 20 : 0})) {
        Require(int64_t{batch} * steps <= std::numeric_limits<int>::max(),
                "{} streams of {} steps are too many frames", batch, steps);
        sizes.push_back({hidden, batch, steps});
      }
    }
  }
  return sizes;
}

DeviceOptions OneDeviceOf(BenchOptions options) {
  if (options.device.empty()) options.device = Device::HasGpu(options.gpu_id) ? "gpu" : "cpu";
  if (options.device == "cpu" && options.threads.empty())
    options.threads = std::to_string(UsableCores());
  const std::vector<DeviceOptions> devices = DevicesOf(options);
  Require(devices.size() == 1,
          "this takes only one value for --device, --num-threads and --precision");
  return devices.front();
}

}  // namespace doppio

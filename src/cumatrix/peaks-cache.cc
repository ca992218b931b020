// Keeps each kind of device's peaks in a small file of the user's cache.
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>

#include "base/process-stats.h"
#include "base/version.h"
#include "cumatrix/gpu-limits.h"
#include "cumatrix/peaks.h"
#include "io/output.h"
#include "profile/json.h"

namespace doppio {
namespace {

namespace fs = std::filesystem;

/// Machines that share a home folder may differ.
std::string ProcessorModel() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; getline(info, line);) {
    if (line.starts_with("model name")) return line.substr(line.find(':') + 1);
  }
  return "";
}

std::optional<fs::path> CacheFolder() {
  const auto folder_in = [](const char* variable) {
    const char* value = std::getenv(variable);
    return fs::path(value == nullptr ? "" : value);
  };
  if (fs::path cache = folder_in("XDG_CACHE_HOME"); cache.is_absolute()) return cache;
  if (const fs::path home = folder_in("HOME"); home.is_absolute()) return home / ".cache";
  return std::nullopt;
}

std::optional<fs::path> CacheFile(const Device& device) {
  const std::optional<fs::path> folder = CacheFolder();
  if (!folder) return std::nullopt;
  std::string name;
  for (const char c :
       fmt::format("{} {} {}", device.name(), ToString(device.precision()),
                   device.is_gpu() ? std::to_string(device.gpu_limits().multiprocessors)
                                   : ProcessorModel())) {
    const bool is_plain =
        (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
    if (is_plain || !name.ends_with('-')) name += is_plain ? c : '-';
  }
  // Another version has other kernels.
  return *folder / "doppio" / fmt::format("peaks-{}", kVersion) / (name + ".json");
}

std::optional<Peaks> ReadPeaks(const fs::path& path) {
  std::ifstream file(path);
  try {
    return PeaksFromJson(Json::parse(file));
  } catch (const std::exception&) {
    return std::nullopt;  // missing or damaged, and soon measured again
  }
}

/// Peaks from a GPU that also serves others would mislead all later runs.
bool IsShared(Device& device) {
  constexpr double kMostAwayShare = 0.1;
  return device.MeasureAwayShare() > kMostAwayShare;
}

}  // namespace

Peaks CachedPeaks(Device& device) {
  const std::optional<fs::path> file = CacheFile(device);
  if (const std::optional<Peaks> peaks = file ? ReadPeaks(*file) : std::nullopt) return *peaks;
  const bool was_shared = IsShared(device);
  const Peaks peaks = MeasurePeaks(device, /*tries=*/3);
  ForgetPeakResidentBytes();  // the measuring is no part of the run
  if (!was_shared && !IsShared(device)) CachePeaks(device, peaks);
  return peaks;
}

void CachePeaks(const Device& device, const Peaks& peaks) {
  const std::optional<fs::path> file = CacheFile(device);
  if (!file) return;
  try {
    fs::create_directories(file->parent_path());
    Output output(file->string());
    output.Write(OneLine(ToJson(peaks)) + "\n");
    output.Close();
  } catch (const std::exception&) {
    return;  // the next run measures again
  }
}

}  // namespace doppio

#include "base/process-stats.h"

#include <fstream>
#include <string>

namespace doppio {
namespace {

/// From a file of lines such as "VmHWM: 1234 kB".
int64_t BytesIn(const char* path, std::string_view label) {
  std::ifstream file(path);
  int64_t kilobytes = 0;
  for (std::string word; file >> word;) {
    if (word == label) file >> kilobytes;
  }
  return kilobytes * 1024;
}

}  // namespace

int64_t PeakResidentBytes() { return BytesIn("/proc/self/status", "VmHWM:"); }

int64_t AvailableHostBytes() { return BytesIn("/proc/meminfo", "MemAvailable:"); }

void ForgetPeakResidentBytes() { std::ofstream("/proc/self/clear_refs") << 5; }

double SecondsPreempted() {
  int64_t running_ns = 0;
  int64_t waiting_ns = 0;
  std::ifstream("/proc/thread-self/schedstat") >> running_ns >> waiting_ns;
  return 1e-9 * waiting_ns;
}

}  // namespace doppio

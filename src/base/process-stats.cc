#include "base/process-stats.h"

#include <fstream>
#include <string>

namespace doppio {

int64_t PeakResidentBytes() {
  std::ifstream status("/proc/self/status");
  int64_t kilobytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kilobytes;
  }
  return kilobytes * 1024;
}

void ForgetPeakResidentBytes() { std::ofstream("/proc/self/clear_refs") << 5; }

double SecondsPreempted() {
  int64_t running_ns = 0;
  int64_t waiting_ns = 0;
  std::ifstream("/proc/thread-self/schedstat") >> running_ns >> waiting_ns;
  return 1e-9 * waiting_ns;
}

}  // namespace doppio

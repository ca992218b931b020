#include "base/usage.h"

#include <sys/resource.h>

#include <fstream>

namespace doppio {

int64_t PeakResidentBytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return int64_t{usage.ru_maxrss} * 1024;
}

double SecondsPreempted() {
  int64_t running_ns = 0;
  int64_t waiting_ns = 0;
  std::ifstream("/proc/thread-self/schedstat") >> running_ns >> waiting_ns;
  return 1e-9 * waiting_ns;
}

}  // namespace doppio

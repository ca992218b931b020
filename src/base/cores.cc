#include "base/cores.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <limits>
#include <string>
#include <thread>

namespace doppio {
namespace {

namespace fs = std::filesystem;

constexpr double kNoLimit = std::numeric_limits<double>::infinity();

/// One group's limit in processors. Where it has none, its file says "max" or -1.
double QuotaOf(const fs::path& group) {
  double time = 0;
  double period = 0;
  if (std::ifstream version_2(group / "cpu.max"); version_2) {
    version_2 >> time >> period;
  } else {
    std::ifstream(group / "cpu.cfs_quota_us") >> time;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return time > 0 && period > 0 ? time / period : kNoLimit;
}

/// The same in bytes.
double MemoryLimitOf(const fs::path& group) {
  double bytes = 0;
  std::ifstream(group /
                (std::ifstream(group / "memory.max") ? "memory.max" : "memory.limit_in_bytes")) >>
      bytes;
  return bytes > 0 ? bytes : kNoLimit;
}

/// The tightest limit of the process's groups and of those above them.
double Quota(const fs::path& root, double (&limit_of)(const fs::path&)) {
  double quota = kNoLimit;
  std::ifstream groups(root / "proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string path;
  while (getline(groups, id, ':') && getline(groups, controllers, ':') && getline(groups, path)) {
    // Version 1 has a folder for each set of controllers, and version 2 names none.
    fs::path group = root / "sys/fs/cgroup" / controllers;
    quota = std::min(quota, limit_of(group));
    for (const fs::path& part : fs::path(path).relative_path()) {
      quota = std::min(quota, limit_of(group /= part));
    }
  }
  return quota;
}

}  // namespace

int UsableCores(const fs::path& root) {
  // The mask is empty on a machine with more processors than it can hold.
  const auto allowed = std::ranges::count(AffinityMask(), '1');
  const double processors = allowed > 0 ? allowed : std::thread::hardware_concurrency();
  // A thread too many would stop all the others whenever the quota is used up.
  return static_cast<int>(std::max(1.0, std::min(std::floor(Quota(root, QuotaOf)), processors)));
}

double UsableMemory(const fs::path& root) {
  const double physical = 1.0 * sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return std::min(physical, Quota(root, MemoryLimitOf));
}

std::string AffinityMask() {
  cpu_set_t allowed{};
  sched_getaffinity(0, sizeof(allowed), &allowed);
  std::string mask;
  for (int i = 0; i < CPU_SETSIZE; ++i) mask += CPU_ISSET(i, &allowed) ? '1' : '0';
  return mask;
}

}  // namespace doppio

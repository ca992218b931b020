#include "base/cores.h"

#include "support/sandbox.h"

namespace doppio {
namespace {

using CoresTest = SandboxTest;

TEST_F(CoresTest, AreThoseOfTheAffinityMaskWithoutAQuota) {
  const int allowed = std::stoi(Succeed("env -u OMP_NUM_THREADS -u OMP_THREAD_LIMIT nproc").out);
  EXPECT_EQ(UsableCores(Path("")), allowed);
  WriteFile("proc/self/cgroup", "3:cpu,cpuacct:/\n0::/job\n");
  WriteFile("sys/fs/cgroup/job/cpu.max", "max 100000\n");
  WriteFile("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  WriteFile("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(UsableCores(Path("")), allowed);
}

TEST_F(CoresTest, FollowTheTightestGroupAbove) {
  WriteFile("proc/self/cgroup", "0::/batch/job\n");
  WriteFile("sys/fs/cgroup/batch/job/cpu.max", "6400000 100000\n");
  WriteFile("sys/fs/cgroup/batch/cpu.max", "150000 100000\n");
  EXPECT_EQ(UsableCores(Path("")), 1);
}

TEST_F(CoresTest, MemoryIsLimitedByEitherKindOfGroup) {
  WriteFile("proc/self/cgroup", "4:memory:/x\n0::/batch/job\n");
  WriteFile("sys/fs/cgroup/batch/job/memory.max", "max\n");
  EXPECT_GT(UsableMemory(Path("")), 3e8);
  WriteFile("sys/fs/cgroup/batch/memory.max", "300000000\n");
  EXPECT_EQ(UsableMemory(Path("")), 3e8);
  WriteFile("sys/fs/cgroup/memory/x/memory.limit_in_bytes", "200000000\n");
  EXPECT_EQ(UsableMemory(Path("")), 2e8);
}

TEST_F(CoresTest, AreAtLeastOneUnderTheOlderKindOfGroup) {
  WriteFile("proc/self/cgroup", "4:memory:/x\n3:cpu,cpuacct:/hidden/by/the/container\n");
  WriteFile("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "25000\n");
  WriteFile("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(UsableCores(Path("")), 1);
}

}  // namespace
}  // namespace doppio

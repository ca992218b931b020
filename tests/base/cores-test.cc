#include "base/cores.h"

#include <omp.h>

#include "support/sandbox.h"

namespace doppio {
namespace {

using CoresTest = SandboxTest;

TEST_F(CoresTest, AreThoseOfTheAffinityMaskWithoutAQuota) {
  EXPECT_EQ(UsableCores(Path("")), omp_get_num_procs());
  WriteFile("proc/self/cgroup", "3:cpu,cpuacct:/\n0::/job\n");
  WriteFile("sys/fs/cgroup/job/cpu.max", "max 100000\n");
  WriteFile("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  WriteFile("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(UsableCores(Path("")), omp_get_num_procs());
}

TEST_F(CoresTest, FollowTheTightestGroupAbove) {
  WriteFile("proc/self/cgroup", "0::/batch/job\n");
  WriteFile("sys/fs/cgroup/batch/job/cpu.max", "6400000 100000\n");
  WriteFile("sys/fs/cgroup/batch/cpu.max", "150000 100000\n");
  EXPECT_EQ(UsableCores(Path("")), 1);
}

TEST_F(CoresTest, AreAtLeastOneUnderTheOlderKindOfGroup) {
  WriteFile("proc/self/cgroup", "4:memory:/x\n3:cpu,cpuacct:/hidden/by/the/container\n");
  WriteFile("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "25000\n");
  WriteFile("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(UsableCores(Path("")), 1);
}

}  // namespace
}  // namespace doppio

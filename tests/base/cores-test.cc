#include "base/cores.h"

#include <omp.h>

#include "support/sandbox.h"

namespace doppio {
namespace {

class CoresTest : public SandboxTest {
 protected:
  void Put(const std::filesystem::path& file, const std::string& text) {
    std::filesystem::create_directories(Path(file.parent_path().string()));
    WriteFile(file.string(), text);
  }
};

TEST_F(CoresTest, AreThoseOfTheAffinityMaskWithoutAQuota) {
  EXPECT_EQ(UsableCores(Path("")), omp_get_num_procs());
  Put("proc/self/cgroup", "3:cpu,cpuacct:/\n0::/job\n");
  Put("sys/fs/cgroup/job/cpu.max", "max 100000\n");
  Put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  Put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(UsableCores(Path("")), omp_get_num_procs());
}

TEST_F(CoresTest, FollowTheTightestGroupAbove) {
  Put("proc/self/cgroup", "0::/batch/job\n");
  Put("sys/fs/cgroup/batch/job/cpu.max", "6400000 100000\n");
  Put("sys/fs/cgroup/batch/cpu.max", "150000 100000\n");
  EXPECT_EQ(UsableCores(Path("")), 1);
}

TEST_F(CoresTest, AreAtLeastOneUnderTheOlderKindOfGroup) {
  Put("proc/self/cgroup", "4:memory:/x\n3:cpu,cpuacct:/hidden/by/the/container\n");
  Put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "25000\n");
  Put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(UsableCores(Path("")), 1);
}

}  // namespace
}  // namespace doppio

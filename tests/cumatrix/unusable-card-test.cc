// What happens when the machine's card can't be used, or seems full.
#include "cumatrix/card/card-ranking.h"
#include "support/matrices.h"
#include "support/sandbox.h"

namespace doppio {
namespace {

using testing::AllOf;
using testing::HasSubstr;

using UnusableCardTest = SandboxTest;

TEST_F(UnusableCardTest, AnOldDriverIsNamedWithItsCure) {
  WriteFile("driver.cc",
            R"(extern "C" int cuDriverGetVersion(int* version) { *version = 11040; return 0; })");
  if (Shell("g++ -shared -fPIC driver.cc -o libcuda.so.1").status != 0)
    GTEST_SKIP() << "there is no g++";
  Succeed("nnet-initialize net:1,softmax:2 model && echo 'u [ 1 ]' >feats");
  const std::string forward = "LD_LIBRARY_PATH=.:$LD_LIBRARY_PATH nnet-forward --use-gpu=";
  const std::string log = Succeed(forward + "optional model ark:feats ark:out").err;
  if (log.find("built without CUDA") != std::string::npos) GTEST_SKIP() << "this build has no CUDA";
  const auto has_cure =
      AllOf(HasSubstr("The driver is for CUDA 11.4"), HasSubstr("update the driver"));
  EXPECT_THAT(log, AllOf(testing::ContainsRegex("WARNING.* The GPU is not used"), has_cure,
                         HasSubstr("Running on CPU")));

  WriteFile("out", "old");
  const std::string error = Failure(forward + "yes model ark:feats ark:out");
  EXPECT_THAT(error, AllOf(has_cure, testing::Not(HasSubstr("taken"))));
  EXPECT_EQ(ReadFile("out"), "old");
}

TEST_F(UnusableCardTest, AnIntegratedCardHasTheHostsAvailableMemory) {
  EXPECT_FALSE(HasRoomToStart(100 << 20, /*is_integrated=*/false));
  EXPECT_TRUE(HasRoomToStart(300 << 20, /*is_integrated=*/false));
  const bool host_has_room =
      Shell("awk '/^MemAvailable/ { exit $2 < 262144 }' /proc/meminfo").status == 0;
  EXPECT_EQ(HasRoomToStart(100 << 20, /*is_integrated=*/true), host_has_room);
}

TEST_F(UnusableCardTest, AVariableMakesAMissingGpuAFailure) {
  const std::string test =
      R"(CUDA_VISIBLE_DEVICES= "$DOPPIO_BIN/../tests/cumatrix-test" --gtest_filter='*AnOpInsideAWait*/Gpu')";
  const std::string alone = "unset DOPPIO_REQUIRE_GPU ${!GTEST_*}; ";
  EXPECT_THAT(Succeed(alone + test + " | tail -n 2").out, HasSubstr("1 test, listed below"));
  EXPECT_EQ(Shell(alone + "DOPPIO_REQUIRE_GPU=1 " + test).status, 1);
}

}  // namespace
}  // namespace doppio

#include "profile/kernel-facts.h"

#include <gmock/gmock.h>

#include "io/output.h"
#include "profile/timeline.h"
#include "support/sandbox.h"

namespace doppio {
namespace {

/// Of which the card holds 200 blocks, with half its warps.
KernelFacts Launch(int x, int y) {
  return {.grid = {x, y, 1},
          .threads = 256,
          .registers = 64,
          .shared_bytes = 1024,
          .room = 200,
          .scarcest = "registers",
          .full_occupancy = 0.5};
}

using KernelFactsTest = SandboxTest;

TEST_F(KernelFactsTest, TheTableHasEachOpsLargestLaunchAndWhatLimitsIt) {
  std::vector<KernelOfOp> kernels;
  for (const int rows : {10, 100, 20}) KeepLargest("Sigmoid", Launch(rows, 4), kernels);
  KeepLargest("Softmax", Launch(20, 1), kernels);
  EXPECT_THAT(FormatKernels(kernels),
              testing::ContainsRegex("by\nSigmoid +100x4 +256 +64 +1024 +50% +registers\n"
                                     "Softmax +20 +256 +64 +1024 +5% +grid\n$"));
}

TEST_F(KernelFactsTest, ASpanOfTheTraceHasItsKernels) {
  Timeline timeline;
  timeline.Add({.lane = "stream 0", .name = "Sigmoid", .kernels = {Launch(25, 4)}});
  Output output(Path("trace"));
  timeline.Write(output);
  output.Close();
  EXPECT_THAT(ReadFile("trace"),
              testing::HasSubstr(R"("kernels":[{"grid":"25x4","threads":256,"registers":64,)"
                                 R"("shared_bytes":1024,"occupancy":0.25,"limited_by":"grid"}])"));
}

}  // namespace
}  // namespace doppio

#include "cumatrix/runtime/memory-limit.h"

#include "support/matrices.h"

namespace doppio {
namespace {

TEST(MemoryLimitTest, SaysWhatWasNeededAndWhichFlagToLower) {
  for (const char* size : {"1.5G", "1500mb"}) {
    const MemoryLimit limit(size, "--num-streams");
    limit.Check(1'000'000'000, 500'000'000);
    EXPECT_THAT([&] { limit.Check(1'000'000'000, 600'000'000); },
                FailsWith("allows 1.50 GB", "at least 1.60 GB", "lower --num-streams"));
  }
  EXPECT_NO_THROW(MemoryLimit("", "").Check(int64_t{1} << 50, 1));
}

TEST(MemoryLimitTest, RefusesWhatIsNoSize) {
  for (const char* size : {"500", "G", "-1G", "0M", "nanG", "infG", "4T", "4GiB"}) {
    EXPECT_THAT([&] { MemoryLimit(size, ""); }, FailsWith("--gpu-memory-limit: ")) << size;
  }
}

}  // namespace
}  // namespace doppio

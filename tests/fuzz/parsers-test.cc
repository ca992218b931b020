// A quick, seeded run of the fuzz targets. `make fuzz` runs them at length.
#include <random>

#include "base/scope-exit.h"
#include "fuzz/targets.h"
#include "support/sandbox.h"

namespace doppio {
namespace {

class ParserTest : public SandboxTest {};

std::string Mutated(std::string bytes, std::mt19937& random) {
  const size_t at = random() % bytes.size();
  switch (random() % 4) {
    case 0:
      return bytes.substr(0, at);
    case 1:
      return bytes.erase(at, 1 + random() % 4);
    case 2:
      return bytes.insert(at, bytes.substr(random() % bytes.size(), 1 + random() % 8));
    default:
      bytes[at] = static_cast<char>(bytes[at] ^ 1 << random() % 8);
      return bytes;
  }
}

TEST_F(ParserTest, TakeTheirSeedsAndSurviveDamageToThem) {
  const ScopeExit back([old = std::filesystem::current_path()] {
    std::error_code ignored;
    std::filesystem::current_path(old, ignored);
  });
  std::filesystem::current_path(Path(""));
  std::mt19937 random(1);
  for (const FuzzTarget& target : FuzzTargets()) {
    SCOPED_TRACE(target.name);
    const std::vector<std::string> seeds = target.make_seeds();
    for (const std::string& seed : seeds) EXPECT_TRUE(Feed(target, seed)) << seed;
    int taken = 0;
    constexpr int kTrials = 300;
    for (int i = 0; i < kTrials; ++i)
      taken += Feed(target, Mutated(seeds[i % seeds.size()], random)) ? 1 : 0;
    EXPECT_LE(taken, target.name == "checkpoint" ? 0 : kTrials - 1);
  }
}

}  // namespace
}  // namespace doppio

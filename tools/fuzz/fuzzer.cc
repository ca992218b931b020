// Hands the target that $FUZZ_TARGET names to libFuzzer. Without that, lists the targets.
#include <fmt/format.h>

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "fuzz/targets.h"

namespace {

const doppio::FuzzTarget* chosen = nullptr;

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const char* name = std::getenv("FUZZ_TARGET");
  for (const doppio::FuzzTarget& target : doppio::FuzzTargets()) {
    if (name == nullptr) {
      fmt::print("{}\n", target.name);
    } else if (target.name == name) {
      chosen = &target;
    }
  }
  if (chosen == nullptr) std::exit(name == nullptr ? 0 : 1);
  std::filesystem::create_directory("corpus");
  int count = 0;
  for (const std::string& seed : chosen->make_seeds())
    std::ofstream(fmt::format("corpus/seed-{}", ++count), std::ios::binary) << seed;
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  doppio::Feed(*chosen, {reinterpret_cast<const char*>(data), size});
  return 0;
}

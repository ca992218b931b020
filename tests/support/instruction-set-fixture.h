// Runs a test once for each of the CPU's instruction sets.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <string>

#include "cumatrix/cpu/instruction-set.h"

namespace doppio {

/// Devices that the test opens keep to the set. One that this processor lacks is skipped.
class InstructionSetTest : public testing::TestWithParam<int> {
 protected:
  void SetUp() override {
    if (GetParam() > static_cast<int>(SupportedInstructionSet())) {
      GTEST_SKIP() << "this processor has no " << kInstructionSetWords[GetParam()];
    }
    unsetenv("DOPPIO_USE_GPU");
    setenv("DOPPIO_CPU_LIMIT", std::string(kInstructionSetWords[GetParam()]).c_str(), 1);
  }
  void TearDown() override { unsetenv("DOPPIO_CPU_LIMIT"); }
};

inline std::string InstructionSetName(const testing::TestParamInfo<int>& info) {
  std::string name(kInstructionSetWords[info.param]);
  std::ranges::replace(name, '-', '_');
  return name;
}

#define DOPPIO_ON_ALL_INSTRUCTION_SETS(Suite)                                                \
  INSTANTIATE_TEST_SUITE_P(Sets, Suite, testing::Range<int>(0, kInstructionSetWords.size()), \
                           InstructionSetName)

}  // namespace doppio

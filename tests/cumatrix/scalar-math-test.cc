// The arithmetic on single numbers that the ops are made of.
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <random>
#include <vector>

#include "cumatrix/mixed-view.h"
#include "cumatrix/scalar-math.h"
#include "cumatrix/weights-view.h"

namespace doppio {
namespace {

TEST(ScalarMathTest, ExpIsAccurateAndSafeAtTheEnds) {
  for (int i = -8690; i < 8800; ++i) {
    const float x = i / 100.0F;
    ASSERT_NEAR(Exp(x) / std::exp(double{x}), 1, 2.4e-7) << x;
  }
  EXPECT_EQ(Exp(-1e30F), 0);
  EXPECT_TRUE(std::isfinite(Exp(1e30F)));
  EXPECT_TRUE(std::isnan(Exp(NAN)));
}

TEST(LogarithmTest, IsWithinItsBoundOverAllExponents) {
  for (int i = -8700; i < 8800; ++i) {
    const float x = std::exp(0.01F * i);
    ASSERT_NEAR(Logarithm(x), std::log(double{x}), 2e-7 + 2.4e-7 * std::abs(0.01 * i)) << x;
  }
  EXPECT_TRUE(std::isnan(Logarithm(NAN)));
}

TEST(ScalarMathTest, Bf16RoundsTiesToEvenAndKeepsNan) {
  EXPECT_EQ(ToFloat(ToBf16(1 + 0x1p-8F)), 1);
  EXPECT_EQ(ToFloat(ToBf16(1 + 0x3p-8F)), 1 + 0x1p-6F);
  EXPECT_TRUE(std::isnan(ToFloat(ToBf16(std::bit_cast<float>(0x7fffffff)))));
}

TEST(HalvesTest, GiveBackEveryBitAndTheNearestBfloat16) {
  std::mt19937 random(1);
  std::vector<uint32_t> patterns = {0,          0x80000000, 0x3f807fff, 0x3f808000,
                                    0xbf80ffff, 0x7f7fffff, 0xff800000};
  for (int i = 0; i < 10000; ++i) patterns.push_back(random() & 0xff7fffff);  // no NaN
  for (const uint32_t bits : patterns) {
    const auto value = std::bit_cast<float>(bits);
    ASSERT_EQ(std::bit_cast<uint32_t>(FromHalves(ToHalves(value))), bits);
    const bool is_tie = (bits & 0xffff) == 0x8000;
    ASSERT_EQ(ToHalves(value).upper.bits, is_tie ? (bits >> 16) + 1 : ToBf16(value).bits);
  }
  const Halves nan = ToHalves(std::bit_cast<float>(0x7fffffffU));
  EXPECT_TRUE(std::isnan(ToFloat(nan.upper)) && std::isnan(FromHalves(nan)));
}

}  // namespace
}  // namespace doppio

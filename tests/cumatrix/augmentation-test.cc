// The ops that change utterances at random.
#include <cmath>
#include <numbers>
#include <random>

#include "cumatrix/ops/distort-spectrum.h"
#include "support/device-fixture.h"
#include "support/matrices.h"

namespace doppio {
namespace {

using AugmentationTest = DeviceTest;

constexpr int kUtterances = 200;
constexpr int kRows = 50;
constexpr int kCols = 23;

std::vector<UtteranceRows> Places() {
  std::mt19937_64 keys(1);
  std::vector<UtteranceRows> places(kUtterances);
  for (int u = 0; u < kUtterances; ++u) places[u] = {u * kRows, kRows, keys()};
  return places;
}

TEST_P(AugmentationTest, SpecAugmentHidesWholeBandsAndStretchesBehindTheMean) {
  const Matrix x = RandomMatrix(kUtterances * kRows, kCols, 1);
  const CuArray<UtteranceRows> utterances(device(), Places());
  const auto hidden_share = [&](const Masks& masks) {
    const MatrixView masked = Put(x);
    device().Run(SpecAugment{utterances, masks, masked});
    const Matrix y = Get(masked);
    double hidden = 0;
    for (int r = 0; r < x.rows(); ++r) {
      const int first = r / kRows * kRows;
      for (int c = 0; c < kCols; ++c) {
        const bool at_edge = masks.freq_masks > 0 ? y(first, c) != x(first, c) : y(r, 0) != x(r, 0);
        EXPECT_EQ(y(r, c) != x(r, c), at_edge);
        if (!at_edge) continue;
        ++hidden;
        double sum = 0;
        for (int t = 0; t < kRows; ++t) sum += x(first + t, c);
        EXPECT_NEAR(y(r, c), sum / kRows, 1e-5);
      }
    }
    return hidden / x.values().size();
  };
  // Three standard errors.
  EXPECT_NEAR(hidden_share({.freq_masks = 1, .freq_width = 6}), 3.0 / kCols, 0.02);
  EXPECT_NEAR(hidden_share({.time_masks = 1.5, .time_width = 8}), 0.015 * 4, 0.013);
}

TEST_P(AugmentationTest, AChannelIsOneSmoothCurveForAllFramesOfAnUtterance) {
  constexpr float kDb = 6;
  const Matrix x = RandomMatrix(kUtterances * kRows, kCols, 1);
  const CuArray<UtteranceRows> utterances(device(), Places());
  const DistortSpectrum op{utterances, {.channel_db = kDb}, Put(x)};
  device().Run(op);
  const Matrix y = Get(op.y);
  for (int r = 0; r < x.rows(); ++r) {
    const int first = r / kRows * kRows;
    for (int c = 0; c < kCols; ++c) ASSERT_NEAR(y(r, c) - x(r, c), y(first, c) - x(first, c), 1e-5);
  }
  // The curves' cosine transform, in dB. Even draws from -a to a have a deviation of a / sqrt(3).
  for (const auto& [k, limit] : {std::pair{0, 6.0}, {2, 3.0}, {6, 1.5}, {8, 0.0}}) {
    double squares = 0;
    for (int r = 0; r < x.rows(); r += kRows) {
      double sum = 0;
      for (int c = 0; c < kCols; ++c)
        sum += (y(r, c) - x(r, c)) * std::cos(std::numbers::pi * k * (c + 0.5) / kCols);
      const double db = 10 * std::numbers::log10e * sum / kCols * (k == 0 ? 1 : 2);
      EXPECT_LE(std::abs(db), limit + 1e-4);
      squares += db * db;
    }
    EXPECT_NEAR(std::sqrt(3 * squares / kUtterances), limit, 0.1 * limit + 1e-4) << k;
  }
}

TEST_P(AugmentationTest, AWarpReadsEachColumnFromFurtherUpOrDown) {
  // On a ramp, interpolation is exact, and a value says where it came from.
  Matrix x(kUtterances * kRows, kCols);
  for (int i = 0; float& value : x.values()) value = static_cast<float>(i++ % kCols);
  const CuArray<UtteranceRows> utterances(device(), Places());
  const DistortSpectrum op{utterances, {.warp = 2.5}, Put(x)};
  device().Run(op);
  const Matrix y = Get(op.y);
  std::vector<double> warps;
  for (int r = 0; r < x.rows(); ++r) {
    constexpr int kMiddle = kCols / 2;  // which moves by three quarters of the warp
    if (r % kRows == 0) warps.push_back((y(r, kMiddle) - kMiddle) / 0.75);
    for (int c = 0; c < kCols; ++c) {
      const double source = c + warps.back() * (1 - std::pow(1 - (c + 0.5) / kCols, 2));
      ASSERT_NEAR(y(r, c), std::clamp(source, 0.0, kCols - 1.0), 1e-4);
    }
  }
  EXPECT_NEAR(std::ranges::min(warps), -2.4, 0.101);
  EXPECT_NEAR(std::ranges::max(warps), 2.4, 0.101);
}

DOPPIO_ON_ALL_DEVICES(AugmentationTest);

}  // namespace
}  // namespace doppio

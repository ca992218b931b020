// The ops that change utterances at random.
#include <cmath>
#include <numbers>
#include <numeric>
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

TEST_P(AugmentationTest, ADriftGoesStraightFromOneRandomCurveToTheNext) {
  const CuArray<UtteranceRows> utterances(device(), Places());
  const DistortSpectrum op{utterances, {.drift_db = 6}, Put(Matrix(kUtterances * kRows, kCols))};
  device().Run(op);
  const Matrix y = Get(op.y);
  double squares = 0;
  double products = 0;
  for (int first = 0; first < y.rows(); first += kRows) {
    for (int r = first + 1; r + 1 < first + kRows; ++r) {
      for (int c = 0; c < kCols && r != first + 30; ++c)
        ASSERT_NEAR(2 * y(r, c), y(r - 1, c) + y(r + 1, c), 1e-5);
    }
    const auto mean_db = [&](int r) {
      return 10 * std::numbers::log10e * std::reduce(y.Row(r).begin(), y.Row(r).end()) / kCols;
    };
    squares += std::pow(mean_db(first), 2);
    products += mean_db(first) * mean_db(first + 30);
  }
  EXPECT_NEAR(std::sqrt(3 * squares / kUtterances), 6, 0.6);
  EXPECT_NEAR(products / squares, 0, 0.2);
}

TEST_P(AugmentationTest, ReverberationFollowsASoundAndNoiseFillsTheSilence) {
  constexpr int kClick = 19;
  constexpr int kColumn = kCols / 2;
  constexpr double kInDb = 10 * std::numbers::log10e;
  Matrix x(kUtterances * kRows, kCols);
  for (int r = kClick; r < x.rows(); r += kRows) std::ranges::fill(x.Row(r), 30);
  const CuArray<UtteranceRows> utterances(device(), Places());
  const auto distorted = [&](const Distortions& distortions) {
    const DistortSpectrum op{utterances, distortions, Put(x)};
    device().Run(op);
    return Get(op.y);
  };

  const Matrix wet = distorted({.reverb = 0.7F});
  std::vector<double> frames_for_60_db;
  for (int r = kClick; r < x.rows(); r += kRows) {
    EXPECT_NEAR(wet(r, kColumn), 30, 1e-4);
    EXPECT_LT(wet(r - 1, kColumn), 2);
    double fall = 0;
    for (int c = 0; c < kCols; ++c) fall += kInDb * (wet(r + 1, c) - wet(r + 21, c)) / kCols;
    if (fall != 0) frames_for_60_db.push_back(60 * 20 / fall);
  }
  EXPECT_NEAR(frames_for_60_db.size(), 0.7 * kUtterances, 20);
  EXPECT_NEAR(std::ranges::min(frames_for_60_db), 15, 2);
  EXPECT_NEAR(std::ranges::max(frames_for_60_db), 65, 8);

  // The silence has an energy of 1, and the columns' mean logarithm is 0.6.
  const Matrix noisy = distorted({.noise = 1});
  double mean_db = 0;
  for (int r = 0; r < x.rows(); ++r) {
    if (r % kRows != kClick) mean_db += kInDb * (std::log(std::expm1(noisy(r, kColumn))) - 0.6);
  }
  EXPECT_NEAR(mean_db / x.rows(), -10, 1.2);
}

DOPPIO_ON_ALL_DEVICES(AugmentationTest);

}  // namespace
}  // namespace doppio

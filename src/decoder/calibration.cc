#include "decoder/calibration.h"

#include <algorithm>
#include <cmath>

namespace doppio {
namespace {

/// A lattice lacks the paths beyond its beam, so a posterior of 1 means only about this much.
constexpr double kSurest = 0.9999;

double LogOdds(double probability) {
  probability = std::clamp(probability, 1 - kSurest, kSurest);
  return std::log(probability / (1 - probability));
}

double Logistic(double log_odds) { return 1 / (1 + std::exp(-log_odds)); }

}  // namespace

void Calibration::Register(CommandLine& command_line) {
  command_line.Add("confidence-slope", &slope, "Multiplies the log odds of a word's posterior");
  command_line.Add("confidence-offset", &offset, "Is added to them");
}

float Calibration::Apply(float posterior) const {
  return static_cast<float>(Logistic(slope * LogOdds(posterior) + offset));
}

// Newton's method, with the curvature at its bound of 1/4, so that every step gains.
Calibration Calibration::Fit(std::span<const JudgedWord> words) {
  constexpr int kSteps = 300;
  constexpr double kPullOnSlope = 20;  // inverse variances of the prior
  constexpr double kPullOnOffset = 1;
  const Calibration usual;
  double slope = usual.slope;
  double offset = usual.offset;
  std::vector<double> inputs;
  double xx = kPullOnSlope;
  double x1 = 0;
  const double ones = kPullOnOffset + std::ssize(words) / 4.0;
  for (const JudgedWord& word : words) {
    const double x = inputs.emplace_back(LogOdds(word.confidence));
    xx += x * x / 4;
    x1 += x / 4;
  }
  for (int step = 0; step < kSteps; ++step) {
    double by_slope = kPullOnSlope * (usual.slope - slope);
    double by_offset = kPullOnOffset * (usual.offset - offset);
    for (size_t i = 0; i < words.size(); ++i) {
      const double error = (words[i].is_right ? 1 : 0) - Logistic(slope * inputs[i] + offset);
      by_slope += error * inputs[i];
      by_offset += error;
    }
    const double determinant = xx * ones - x1 * x1;
    slope += (ones * by_slope - x1 * by_offset) / determinant;
    offset += (xx * by_offset - x1 * by_slope) / determinant;
  }
  return {static_cast<float>(slope), static_cast<float>(offset)};
}

double NormalisedCrossEntropy(std::span<const JudgedWord> words) {
  const auto right = std::ranges::count(words, true, &JudgedWord::is_right);
  const double share = static_cast<double>(right) / std::ssize(words);
  double own = 0;
  double plain = 0;
  for (const auto [confidence, is_right] : words) {
    const double clamped = std::clamp<double>(confidence, 1 - kSurest, kSurest);
    own -= std::log(is_right ? clamped : 1 - clamped);
    plain -= std::log(is_right ? share : 1 - share);
  }
  return 1 - own / plain;
}

}  // namespace doppio

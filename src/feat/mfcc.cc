#include "feat/mfcc.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.h"
#include "feat/dot.h"
#include "feat/htk.h"

namespace doppio {
namespace {

/// The first `ceps` rows of the orthonormal DCT-II. The lifter scales up the higher ones, whose
/// coefficients are otherwise small.
Matrix LifteredDct(int ceps, int bins, double lifter) {
  using std::numbers::pi;
  Require(ceps >= 1 && ceps <= bins, "--num-ceps is {} but must be 1 to --num-mel-bins={}", ceps,
          bins);
  Matrix dct(ceps, bins);
  for (int k = 0; k < ceps; ++k) {
    const double norm = std::sqrt((k == 0 ? 1.0 : 2.0) / bins);
    const double lift = lifter == 0 ? 1 : 1 + lifter / 2 * std::sin(pi * k / lifter);
    for (int b = 0; b < bins; ++b) {
      dct(k, b) = static_cast<float>(lift * norm * std::cos(pi * k * (b + 0.5) / bins));
    }
  }
  return dct;
}

}  // namespace

void MfccOptions::Register(CommandLine& command_line) {
  front_end.Register(command_line);
  command_line.Add("num-ceps", &num_ceps, "Number of coefficients, including C0");
  command_line.Add("cepstral-lifter", &cepstral_lifter,
                   "Q in the scale 1 + Q/2 sin(pi k/Q) of coefficient k; 0 for none");
  command_line.Add("use-energy", &use_energy, "Replace C0 with the frame's log energy");
  command_line.Add("htk-compat", &htk_compat,
                   "Put the energy, or C0 times the root of 2, last, as HTK does");
}

Matrix MfccOfFbank(const MfccOptions& options) {
  Require(!options.htk_compat, "--htk-compat is not supported here");
  const Matrix dct =
      LifteredDct(options.num_ceps, options.front_end.mel.num_bins, options.cepstral_lifter);
  const int energies = options.use_energy ? 1 : 0;
  Matrix all(dct.rows(), energies + dct.cols());
  if (options.use_energy) all(0, 0) = 1;
  for (int k = energies; k < dct.rows(); ++k)
    std::ranges::copy(dct.Row(k), all.Row(k).begin() + energies);
  return all;
}

Mfcc::Mfcc(const MfccOptions& options)
    : FrontEnd(options.front_end, /*use_power=*/true),
      options_(options),
      dct_(LifteredDct(options.num_ceps, options.front_end.mel.num_bins, options.cepstral_lifter)) {
}

uint16_t Mfcc::htk_kind() const {
  return kHtkMfcc | (options_.use_energy ? kHtkHasEnergy : kHtkHasC0);
}

void Mfcc::Finish(VectorView mel, float log_energy, VectorView features) const {
  std::ranges::transform(mel, mel.begin(), FlooredLog);
  for (int k = 0; k < dct_.rows(); ++k) features[k] = Dot(dct_.Row(k), mel);
  if (options_.use_energy) features[0] = log_energy;
  if (options_.htk_compat) {
    // HTK gives C0 the same norm as the other coefficients.
    if (!options_.use_energy) features[0] *= std::numbers::sqrt2_v<float>;
    std::ranges::rotate(features, features.begin() + 1);
  }
}

}  // namespace doppio

#include "feat/mel-banks.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "base/error.h"
#include "base/log.h"
#include "feat/dot.h"

namespace doppio {
namespace {

double ToMel(double hertz) { return 1127 * std::log1p(hertz / 700); }
double ToHertz(double mel) { return 700 * std::expm1(mel / 1127); }

/// A range of frequencies, in Hz.
struct Band {
  double low;
  double high;
};

Band FilteredBand(const MelOptions& options, double nyquist) {
  const Band band{options.low_freq, options.high_freq + (options.high_freq > 0 ? 0 : nyquist)};
  Require(band.low >= 0 && band.low < band.high && band.high <= nyquist,
          "--low-freq and --high-freq give {} to {} Hz, which is no range within 0 to {} Hz",
          band.low, band.high, nyquist);
  return band;
}

/// The part of `band` that VTLN simply divides by `warp`. It stays within --vtln-low and
/// --vtln-high both before and after.
Band ScaledBand(const MelOptions& options, double nyquist, Band band, double warp) {
  const Band limits{options.vtln_low, options.vtln_high + (options.vtln_high < 0 ? nyquist : 0)};
  Require(band.low < limits.low && limits.low < limits.high && limits.high < band.high,
          "--vtln-low and --vtln-high give {} to {} Hz, which is no range strictly within the "
          "filters' {} to {} Hz",
          limits.low, limits.high, band.low, band.high);
  const Band scaled{limits.low * std::max(1.0, warp), limits.high * std::min(1.0, warp)};
  Require(scaled.low < scaled.high, "the VTLN warp factor is {} but should be near 1", warp);
  return scaled;
}

/// Three straight pieces: the outer two join the scaled band to the ends, which stay in place.
double Warp(double hertz, Band band, Band scaled, double warp) {
  const auto join = [&](double end, double knee) {
    return std::lerp(end, knee / warp, (hertz - end) / (knee - end));
  };
  if (hertz < scaled.low) return join(band.low, scaled.low);
  if (hertz > scaled.high) return join(band.high, scaled.high);
  return hertz / warp;
}

/// num_bins + 2 points in mel. Filter b rises from point b to b + 1 and falls to b + 2.
std::vector<double> Corners(const MelOptions& options, double nyquist, double warp) {
  const Band band = FilteredBand(options, nyquist);
  std::vector<double> corners(options.num_bins + 2);
  for (int i = 0; i < options.num_bins + 2; ++i) {
    corners[i] = std::lerp(ToMel(band.low), ToMel(band.high), i / (options.num_bins + 1.0));
  }
  if (warp != 1) {
    const Band scaled = ScaledBand(options, nyquist, band, warp);
    for (double& corner : corners) corner = ToMel(Warp(ToHertz(corner), band, scaled, warp));
  }
  return corners;
}

}  // namespace

void MelOptions::Register(CommandLine& command_line) {
  command_line.Add("num-mel-bins", &num_bins, "Number of triangular filters");
  command_line.Add("low-freq", &low_freq, "Where the first filter starts, in Hz");
  command_line.Add("high-freq", &high_freq,
                   "Where the last filter ends, in Hz; if not positive, added to half the rate");
  command_line.Add("vtln-low", &vtln_low, "Lower knee of the VTLN warp, in Hz");
  command_line.Add("vtln-high", &vtln_high,
                   "Upper knee of the VTLN warp, in Hz; if negative, added to half the rate");
  command_line.Add("debug-mel", &debug, "Log the weights of each filter");
}

std::vector<double> MelCorners(const MelOptions& options, float sample_frequency) {
  std::vector<double> corners = Corners(options, sample_frequency / 2.0, /*warp=*/1);
  std::ranges::transform(corners, corners.begin(), ToHertz);
  return corners;
}

MelBanks::MelBanks(const MelOptions& options, float sample_frequency, int fft_size, float vtln_warp)
    : vtln_warp_(vtln_warp) {
  Require(options.num_bins >= 3 && options.num_bins <= fft_size,
          "--num-mel-bins is {} but must be at least 3, and well below the FFT's {} points",
          options.num_bins, fft_size);
  const std::vector<double> corners = Corners(options, sample_frequency / 2.0, vtln_warp);
  std::vector<double> bin_mels(fft_size / 2);
  for (int k = 0; k < fft_size / 2; ++k) {
    bin_mels[k] = ToMel(double{sample_frequency} * k / fft_size);
  }

  for (int b = 0; b < options.num_bins; ++b) {
    const double left = corners[b];
    const double peak = corners[b + 1];
    const double right = corners[b + 2];
    auto mel = std::ranges::upper_bound(bin_mels, left);
    Filter& filter = filters_.emplace_back();
    filter.first_bin = static_cast<int>(mel - bin_mels.begin());
    for (; mel != bin_mels.end() && *mel < right; ++mel) {
      const double rising = (*mel - left) / (peak - left);
      const double falling = (right - *mel) / (right - peak);
      filter.weights.push_back(static_cast<float>(std::min(rising, falling)));
    }
    Require(!filter.weights.empty(),
            "mel filter {} ({:.0f} to {:.0f} Hz) covers no bin of the {}-point FFT; lower "
            "--num-mel-bins={}, or raise --low-freq or --frame-length",
            b, ToHertz(left), ToHertz(right), fft_size, options.num_bins);
    if (options.debug) {
      std::string weights;
      for (const float weight : filter.weights) weights += fmt::format("{:g} ", weight);
      Log("Warp {}, filter {}, from FFT bin {}: [ {}]", vtln_warp, b, filter.first_bin, weights);
    }
  }
}

void MelBanks::Apply(ConstVectorView spectrum, VectorView energies) const {
  for (size_t b = 0; b < filters_.size(); ++b) {
    energies[b] = Dot(filters_[b].weights, spectrum.subspan(filters_[b].first_bin));
  }
}

}  // namespace doppio

#include "feat/front-end.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "feat/dither.h"
#include "feat/dot.h"

namespace doppio {
namespace {

int FftSize(int frame_length, bool round_up) {
  return round_up ? static_cast<int>(std::bit_ceil<unsigned>(frame_length)) : frame_length;
}

}  // namespace

void FrontEndOptions::Register(CommandLine& command_line) {
  frame.Register(command_line);
  command_line.Add("dither", &dither,
                   "Standard deviation of the noise added to the samples; 0 for none");
  command_line.Add("round-to-power-of-two", &round_to_power_of_two,
                   "Pad each frame with zeros to a power of two for the FFT");
  mel.Register(command_line);
  command_line.Add("raw-energy", &raw_energy, "Take the energy before pre-emphasis and the window");
  command_line.Add("energy-floor", &energy_floor,
                   "Least energy of a frame under --use-energy; try 1 with --dither=0");
}

FrontEnd::FrontEnd(const FrontEndOptions& options, bool use_power)
    : options_(options),
      use_power_(use_power),
      framer_(options.frame),
      fft_size_(FftSize(framer_.length(), options.round_to_power_of_two)),
      spectrum_(fft_size_),
      banks_(options.mel, options.frame.sample_frequency, fft_size_, /*vtln_warp=*/1) {}

float FrontEnd::FlooredLog(float energy) {
  return std::log(std::max(energy, std::numeric_limits<float>::epsilon()));
}

Matrix FrontEnd::Compute(const Signal& signal, int first_frame) {
  Require(signal.samples.size() <= std::numeric_limits<int>::max(),
          "{} samples are too many for one utterance", signal.samples.size());
  const int frames = framer_.CountFrames(static_cast<int>(signal.samples.size()));
  if (frames <= first_frame) return {};
  if (signal.vtln_warp != banks_.vtln_warp()) {
    banks_ = MelBanks(options_.mel, options_.frame.sample_frequency, fft_size_, signal.vtln_warp);
  }

  Dither dither(signal.key, options_.dither);
  dither.Skip(int64_t{first_frame} * framer_.length());
  Vector raw(framer_.length());
  Vector shaped(fft_size_);  // the padding stays zero
  Vector spectrum(fft_size_ / 2);
  Vector mel(options_.mel.num_bins);
  Matrix features(frames - first_frame, dim());
  for (int t = first_frame; t < frames; ++t) {
    framer_.Cut(signal.samples, t, raw);
    dither.AddTo(raw);
    framer_.RemoveOffset(raw);
    framer_.Shape(raw, VectorView(shaped).first(raw.size()));
    const float energy = options_.raw_energy ? Dot(raw, raw) : Dot(shaped, shaped);

    spectrum_.Compute(shaped, spectrum);
    if (!use_power_) {
      for (float& bin : spectrum) bin = std::sqrt(bin);
    }
    banks_.Apply(spectrum, mel);
    Finish(mel, FlooredLog(std::max(energy, options_.energy_floor)), features.Row(t - first_frame));
  }
  return features;
}

}  // namespace doppio

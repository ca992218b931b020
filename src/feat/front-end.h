// Public header. What filterbank and MFCC features have in common.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/command-line.h"
#include "feat/framer.h"
#include "feat/mel-banks.h"
#include "feat/power-spectrum.h"
#include "matrix/matrix.h"

namespace doppio {

struct FrontEndOptions {
  FrameOptions frame;
  MelOptions mel;
  float dither = 1;  // standard deviation, on the samples' scale
  bool round_to_power_of_two = true;
  bool raw_energy = true;
  float energy_floor = 0;

  void Register(CommandLine& command_line);
};

/// One channel of audio, at the rate that FrameOptions names and on a scale of +-32768.
struct Signal {
  std::string_view key;  // seeds the dither
  ConstVectorView samples;
  float vtln_warp = 1;
};

/// Turns a signal into frames of mel filter outputs. Subclasses make their features from those.
/// An object serves one thread at a time.
class FrontEnd {
 public:
  virtual ~FrontEnd() = default;

  const FrameOptions& frame_options() const { return options_.frame; }
  const Framer& framer() const { return framer_; }

  /// frames x dim(), or 0 x 0 if the signal is too short for a frame. Those before `first_frame`
  /// are left out.
  Matrix Compute(const Signal& signal, int first_frame = 0);

  virtual int dim() const = 0;

  /// What the header of an HTK file calls these features.
  virtual uint16_t htk_kind() const = 0;

 protected:
  /// The filters sum the spectrum's power if `use_power`, and else its magnitude.
  FrontEnd(const FrontEndOptions& options, bool use_power);

  /// Makes one frame's `features`. It may overwrite `mel`, the outputs of the filters.
  virtual void Finish(VectorView mel, float log_energy, VectorView features) const = 0;

  /// The natural logarithm, floored so that silence gives a finite value.
  static float FlooredLog(float energy);

 private:
  FrontEndOptions options_;
  bool use_power_;
  Framer framer_;
  int fft_size_;
  PowerSpectrum spectrum_;
  MelBanks banks_;  // for the latest warp factor
};

}  // namespace doppio

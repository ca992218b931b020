// Public header.
#pragma once

#include "base/command-line.h"
#include "feat/front-end.h"

namespace doppio {

struct MfccOptions {
  FrontEndOptions front_end;
  int num_ceps = 13;  // including C0
  float cepstral_lifter = 22;
  bool use_energy = true;
  bool htk_compat = false;

  void Register(CommandLine& command_line);
};

/// Internal. The matrix that makes these MFCCs of log filterbank features with the same front end,
/// and with the energy first if these use it.
Matrix MfccOfFbank(const MfccOptions& options);

/// Mel-frequency cepstral coefficients: the start of the DCT of the log filterbank.
class Mfcc final : public FrontEnd {
 public:
  explicit Mfcc(const MfccOptions& options);

  int dim() const override { return options_.num_ceps; }
  uint16_t htk_kind() const override;

 private:
  void Finish(VectorView mel, float log_energy, VectorView features) const override;

  MfccOptions options_;
  Matrix dct_;  // num_ceps x mel bins, with the lifter multiplied in
};

}  // namespace doppio

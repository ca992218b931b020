// Public header.
#pragma once

#include "base/command-line.h"
#include "feat/front-end.h"

namespace doppio {

struct FbankOptions {
  FrontEndOptions front_end;
  bool use_energy = false;
  bool use_log_fbank = true;
  bool use_power = true;
  bool htk_compat = false;

  void Register(CommandLine& command_line);
};

/// Filterbank features: a column for each mel filter, and optionally one for the log energy.
class Fbank final : public FrontEnd {
 public:
  explicit Fbank(const FbankOptions& options);

  int dim() const override;
  uint16_t htk_kind() const override;

 private:
  void Finish(VectorView mel, float log_energy, VectorView features) const override;

  FbankOptions options_;
};

}  // namespace doppio

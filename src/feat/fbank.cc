#include "feat/fbank.h"

#include <algorithm>

#include "feat/htk.h"

namespace doppio {

void FbankOptions::Register(CommandLine& command_line) {
  front_end.Register(command_line);
  command_line.Add("use-energy", &use_energy, "Add the frame's log energy as the first column");
  command_line.Add("use-log-fbank", &use_log_fbank, "Take the logarithm of the filters' outputs");
  command_line.Add("use-power", &use_power, "Filter the power spectrum, not the magnitude");
  command_line.Add("htk-compat", &htk_compat, "Put the energy last, as HTK does");
}

Fbank::Fbank(const FbankOptions& options)
    : FrontEnd(options.front_end, options.use_power), options_(options) {}

int Fbank::dim() const { return options_.front_end.mel.num_bins + (options_.use_energy ? 1 : 0); }

// Kaldi claims a C0 wherever there is no energy, even here.
uint16_t Fbank::htk_kind() const {
  return kHtkFbank | (options_.use_energy ? kHtkHasEnergy : kHtkHasC0);
}

void Fbank::Finish(VectorView mel, float log_energy, VectorView features) const {
  if (options_.use_log_fbank) std::ranges::transform(mel, mel.begin(), FlooredLog);
  const bool energy_first = options_.use_energy && !options_.htk_compat;
  std::ranges::copy(mel, features.begin() + (energy_first ? 1 : 0));
  if (options_.use_energy) (energy_first ? features.front() : features.back()) = log_energy;
}

}  // namespace doppio

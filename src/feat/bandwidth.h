// The highest frequency in audio, which is below half its rate if it was upsampled or went through
// a telephone.
#pragma once

#include <span>

#include "feat/mel-banks.h"

namespace doppio {

/// In Hz. `mean_log_mel` is the mean of log mel energies over time. A voice's spectrum falls
/// gently, so this is where it drops by `least_cliff` dB for good, or else the end of the filters.
float FindBandwidth(std::span<const double> mean_log_mel, const MelOptions& mel, int sample_rate,
                    float least_cliff);

/// That of speech.
float MeasureBandwidth(ConstVectorView samples, int sample_rate);

}  // namespace doppio

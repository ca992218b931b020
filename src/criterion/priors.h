#pragma once

#include <string_view>

#include "matrix/matrix.h"

namespace doppio {

inline constexpr float kUsualPriorFloor = 1e-10F;

/// The logarithms of the shares of a vector of counts. As in Kaldi, a class whose share is below
/// `floor` gets a huge one, and so is never chosen.
Vector ReadLogPriors(std::string_view rxfilename, float floor);

/// For a run without counts: warns if --prior-scale or --prior-floor was given.
void WarnOfUnusedPriorFlags(float scale, float floor);

}  // namespace doppio

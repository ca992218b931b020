#pragma once

#include <string_view>

#include "matrix/matrix.h"

namespace doppio {

/// The logarithms of the shares of a vector of counts. As in Kaldi, a class whose share is below
/// `floor` gets a huge one, and so is never chosen.
Vector ReadLogPriors(std::string_view rxfilename, float floor);

}  // namespace doppio

#include "criterion/priors.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/error.h"
#include "base/log.h"
#include "cumatrix/scalar-math.h"
#include "io/codec.h"

namespace doppio {

Vector ReadLogPriors(std::string_view rxfilename, float floor) {
  Vector priors = ReadObject<Vector>(rxfilename);
  const double total = std::accumulate(priors.begin(), priors.end(), 0.0);
  Require(total > 0 && std::isfinite(total) && std::ranges::min(priors) >= 0,
          "{}: counts must be finite and not negative, and not all 0", rxfilename);
  const float unseen = std::sqrt(std::numeric_limits<float>::max());
  for (float& prior : priors) {
    const double share = prior / total;
    prior = share < floor ? unseen : std::log(share + kProbabilityFloor);
  }
  return priors;
}

void WarnOfUnusedPriorFlags(float scale, float floor) {
  const char* needs = "changes nothing without --class-frame-counts";
  if (scale != 1) Warn("--prior-scale {}", needs);
  if (floor != kUsualPriorFloor) Warn("--prior-floor {}", needs);
}

}  // namespace doppio

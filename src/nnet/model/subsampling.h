// A model may run at a lower rate than its features: step n stands for frame n x factor.
#pragma once

#include <string_view>

#include "base/error.h"
#include "nnet/nnet.h"

namespace doppio {

inline constexpr std::string_view kSubsamplingFlag = "frame-subsampling-factor";
inline constexpr int kMostSubsampling = 100;

inline void CheckSubsampling(int factor) {
  Require(factor >= 1 && factor <= kMostSubsampling, "--{} must be from 1 to {} but is {}",
          kSubsamplingFlag, kMostSubsampling, factor);
}

/// A flag's value, in which 0 stands for "auto", or else what the model records or has built in.
inline int ChooseSubsampling(int flag, const Nnet& model) {
  const int factor = flag != 0 ? flag : model.subsampling();
  CheckSubsampling(factor);
  return factor;
}

}  // namespace doppio

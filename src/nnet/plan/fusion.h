// Rewrites a plan, so that neighbouring components run as one op. Only these rules know the types
// of the components; --fuse=false leaves them all out.
//
// A rule puts one step in the place of several. A signal that no step writes any more gets no
// memory.
#pragma once

#include "nnet/plan/plan.h"

namespace doppio {

/// An AffineTransform with its activation, or with the criterion that scores it.
void FuseAffineLayers(Plan& plan);
/// A LayerNorm with the ReLU before it and the dropout after it.
void FuseLayerNorms(Plan& plan);
/// A Tdnn's products with its bias, any ReLU and any batch norm's sums.
void FuseTdnnLayers(Plan& plan);
/// The backward steps of Tdnns, sums and Subsamples move to the signals that they read.
void PullDerivatives(Plan& plan);
/// A batch norm with its ReLU, dropout and bypass. It builds on the steps of the last two rules.
void FuseBatchNorms(Plan& plan);
/// LSTM layers that feed each other, as a wavefront.
void FuseLstmStacks(Plan& plan, const Device& device);

inline void Fuse(Plan& plan, const Device& device) {
  FuseAffineLayers(plan);
  FuseLayerNorms(plan);
  FuseTdnnLayers(plan);
  PullDerivatives(plan);
  FuseBatchNorms(plan);
  FuseLstmStacks(plan, device);
}

/// The sole reader of node i if it is a T, and else kNone.
template <typename T>
int SoleReaderAs(const Plan& plan, int i) {
  const int reader = plan.SoleReader(i);
  return plan.As<T>(reader) != nullptr ? reader : kNone;
}

bool IsPlainRelu(const Plan& plan, int i);
/// The node that makes node i's input, if that is a plain ReLU which nothing else reads.
int ReluBefore(const Plan& plan, int i);

}  // namespace doppio

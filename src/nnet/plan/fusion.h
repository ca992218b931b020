// The one place that knows which neighbouring components can run as one op. With --fuse=false
// it is shown no components, and every component runs its own ops.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "nnet/component.h"

namespace doppio {

class AffineTransform;

/// Propagates through the first few of `components` at once, and returns how many: 0 if no fused
/// op fits. signals[i] is the input of components[i]; those in between are left unwritten.
int PropagateFused(Device& device, ComponentList components, std::span<const MixedView> signals);

/// Backpropagates through the last two of `components` at once, given their passes, and returns
/// true; or does nothing, if no fused op fits. The derivative in between is left unwritten.
bool BackpropagateFused(ComponentList components, const Pass& last, const Pass& before_last);

/// The end of a model, where the cross-entropy takes the softmax over.
class FusedOutput {
 public:
  explicit FusedOutput(ComponentList components);

  /// How many of the last components this stands for: 0 if the model ends in no softmax.
  int size() const { return size_; }

  /// Makes `logits` ready, except for the bias that it returns. `in` feeds the first component.
  ConstVectorView Propagate(Device& device, const MixedView& in, MatrixView logits) const;

 private:
  int size_ = 0;
  AffineTransform* affine_ = nullptr;
};

/// Some columns of a frame on their way through a Splice, an AddShift and a Rescale, in that order
/// and each optional. Randomize can do that while it gathers a batch.
struct FusedColumns {
  int input_dim;
  std::span<const int> offsets;
  ConstVectorView shift;
  ConstVectorView scale;

  int output_dim() const { return input_dim * std::max<int>(offsets.size(), 1); }
};

/// The end of a feature transform, as groups of columns side by side. There are several if it is a
/// ParallelComponent, as when a speaker's vector follows the features.
struct FusedInput {
  int size = 0;  // components
  std::vector<FusedColumns> groups;
};

/// The components must be on the device, and give `output_dim` values.
FusedInput FindFusedInput(ComponentList transform, int output_dim);

}  // namespace doppio

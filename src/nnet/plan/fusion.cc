#include "nnet/plan/fusion.h"

#include "cumatrix/multiply-then.h"
#include "nnet/components/activation.h"
#include "nnet/components/affine-transform.h"
#include "nnet/components/copy.h"
#include "nnet/components/parallel.h"
#include "nnet/components/shift-and-scale.h"
#include "nnet/components/softmax.h"
#include "nnet/components/splice.h"

namespace doppio {
namespace {

/// components[index] if it exists and is a T.
template <typename T>
T* At(ComponentList components, ptrdiff_t index) {
  if (index < 0 || index >= std::ssize(components)) return nullptr;
  return dynamic_cast<T*>(components[index].get());
}

/// The component before the last `skipped`, if it is a T.
template <typename T>
T* FromEnd(ComponentList components, int skipped) {
  return At<T>(components, std::ssize(components) - 1 - skipped);
}

FusedInput FuseChain(ComponentList transform, int output_dim) {
  FusedColumns columns{.input_dim = output_dim};
  int size = 0;
  if (auto* rescale = FromEnd<Rescale>(transform, size)) {
    columns.scale = rescale->values().vector();
    ++size;
  }
  if (auto* shift = FromEnd<AddShift>(transform, size)) {
    columns.shift = shift->values().vector();
    ++size;
  }
  if (const auto* splice = FromEnd<SpliceComponent>(transform, size)) {
    columns.offsets = splice->offsets();
    columns.input_dim = splice->input_dim();
    ++size;
  }
  const auto* copy = FromEnd<CopyComponent>(transform, size);
  return {size + (copy != nullptr && copy->is_identity() ? 1 : 0), {columns}};
}

}  // namespace

int PropagateFused(Device& device, ComponentList components, std::span<const MixedView> signals) {
  auto* affine = At<AffineTransform>(components, 0);
  const auto* activation = At<ActivationComponent>(components, 1);
  if (affine == nullptr || activation == nullptr || !activation->is_fixed_curve()) return 0;
  // Neither backward pass reads the signal between the two.
  AddMatMat product = affine->Product(signals[0], signals[2]);
  if (auto* next = At<AffineTransform>(components, 2)) product.next = next->weights();
  activation->PropagateAfter(device, product, affine->bias(), signals[2]);
  return 2;
}

bool BackpropagateFused(ComponentList components, const Pass& last, const Pass& before_last) {
  auto* affine = FromEnd<AffineTransform>(components, 0);
  const auto* activation = FromEnd<ActivationComponent>(components, 1);
  if (affine == nullptr || activation == nullptr || !activation->is_fixed_curve()) return false;
  const AddMatMat product = affine->BackwardProduct(last.out_diff, last.in_diff.values());
  // As two ops, they would only hold the affine transform's update back.
  if (!FusesProduct(last.device, product)) return false;
  const bool feeds_affine = FromEnd<AffineTransform>(components, 2) != nullptr;
  activation->BackpropagateAfter(product, before_last, /*needs_floats=*/!feeds_affine);
  return true;
}

FusedOutput::FusedOutput(ComponentList components) {
  if (FromEnd<SoftmaxComponent>(components, 0) == nullptr) return;
  affine_ = FromEnd<AffineTransform>(components, 1);
  size_ = affine_ == nullptr ? 1 : 2;
}

ConstVectorView FusedOutput::Propagate(Device& device, const MixedView& in,
                                       MatrixView logits) const {
  if (affine_ == nullptr) return {};
  device.Run(affine_->Product(in, logits));
  return affine_->bias();
}

FusedInput FindFusedInput(ComponentList transform, int output_dim) {
  const auto* parallel = FromEnd<ParallelComponent>(transform, 0);
  if (parallel == nullptr) return FuseChain(transform, output_dim);
  FusedInput input{.size = 1};
  for (const NestedModel& nested : parallel->nested()) {
    const FusedInput part = FindFusedInput(nested.components(), nested.output_dim());
    if (part.size < std::ssize(nested.components())) return FuseChain({}, output_dim);
    input.groups.insert(input.groups.end(), part.groups.begin(), part.groups.end());
  }
  return input;
}

}  // namespace doppio

#include "nnet/input/input-stage.h"

#include "nnet/components/copy.h"
#include "nnet/components/parallel.h"
#include "nnet/components/shift-and-scale.h"
#include "nnet/components/splice.h"

namespace doppio {
namespace {

/// The last `size` components of a transform, as Randomize runs them.
struct GatheredEnd {
  int size = 0;
  std::vector<GatheredColumns> groups;
};

/// The component before the last `skipped`, if it is a T.
template <typename T>
T* FromEnd(ComponentList components, size_t skipped) {
  if (skipped >= components.size()) return nullptr;
  return dynamic_cast<T*>(components[components.size() - 1 - skipped].get());
}

GatheredEnd FindInChain(ComponentList transform, int output_dim) {
  GatheredColumns columns{.input_dim = output_dim};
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

/// The components must be on the device, and give `output_dim` values.
GatheredEnd FindGatheredEnd(ComponentList transform, int output_dim) {
  const auto* parallel = FromEnd<ParallelComponent>(transform, 0);
  if (parallel == nullptr) return FindInChain(transform, output_dim);
  GatheredEnd input{.size = 1};
  for (const NestedModel& nested : parallel->nested()) {
    const GatheredEnd part = FindGatheredEnd(nested.components(), nested.output_dim());
    if (part.size < std::ssize(nested.components())) return FindInChain({}, output_dim);
    input.groups.insert(input.groups.end(), part.groups.begin(), part.groups.end());
  }
  return input;
}

}  // namespace

InputStage::InputStage(Device& device, std::vector<ChainPart> transform, int dim)
    : device_(device), dim_(dim), groups_{{dim}} {
  std::erase_if(transform, [](const ChainPart& part) { return part.components.empty(); });
  if (transform.empty()) return;
  auto& [last, options] = transform.back();
  for (const auto& component : last) component->MoveTo(device, {.nested = options});
  GatheredEnd end =
      FindGatheredEnd(options.fuse ? last : ComponentList(), last.back()->output_dim());
  groups_ = std::move(end.groups);
  last = last.first(last.size() - end.size);
  for (const ChainPart& part : transform) {
    if (part.components.empty()) continue;
    runners_.emplace_back(device, part.components, part.options);
    dim_ = part.components.back()->output_dim();
  }
}

void InputStage::Transform(ConstMatrixView utterance, const BatchContext& batch, MatrixView to) {
  for (PlanRunner& runner : runners_) utterance = runner.Run(utterance, batch);
  device_.Run(CopyD2D{.from = utterance, .to = to});
}

void InputStage::Gather(Randomize op) {
  const ConstMatrixView frames = op.frames;
  const MixedView y = op.y;
  int first_input = 0;
  int first_output = 0;
  for (const GatheredColumns& group : groups_) {
    op.frames = frames.ColRange(first_input, group.input_dim);
    op.offsets = group.offsets;
    op.shift = group.shift;
    op.scale = group.scale;
    op.y = y.ColRange(first_output, group.output_dim());
    device_.Run(op);
    first_input += group.input_dim;
    first_output += group.output_dim();
  }
}

}  // namespace doppio

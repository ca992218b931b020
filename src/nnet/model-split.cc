#include "nnet/model-split.h"

#include <algorithm>
#include <string>

#include "nnet/components/splice.h"

namespace doppio {
namespace {

void RequireFitForChunks(const Component& component, const std::string& place) {
  Require(component.context() != Context::kWholeSequence,
          "--chunk-size needs a one-directional model, but {} is a {}, which needs the whole "
          "utterance",
          place, component.type());
  if (component.context() != Context::kNeighbours) return;
  Require(component.type() == SpliceComponent::kType,
          "--chunk-size takes no nested {}, but {} holds one", SpliceComponent::kType, place);
  Fail("--chunk-size needs every {} in front of the first LSTM, but {} comes after it",
       component.type(), place);
}

}  // namespace

ModelSplit SplitModel(const Nnet& transform, const Nnet& model, bool in_chunks, bool subsamples) {
  ModelSplit split;
  int position = 0;  // in the chain, from 1
  for (const Nnet* nnet : {&transform, &model}) {
    const bool is_transform = nnet == &transform;
    for (int i = 0; i < nnet->size(); ++i) {
      const Component& component = *nnet->components()[i];
      ++position;
      const auto* splice = dynamic_cast<const SpliceComponent*>(&component);
      if (subsamples && is_transform) {
        split.front_size = position;
      } else if (splice != nullptr && !split.back_has_context && (is_transform || in_chunks)) {
        const auto [least, most] = std::ranges::minmax(splice->host_offsets());
        split.front_size = position;
        split.left += std::max(-least, 0);
        split.right += std::max(most, 0);
      } else if (component.context() != Context::kFrame) {
        split.back_has_context = true;
        if (!in_chunks) continue;
        RequireFitForChunks(component, fmt::format("component {} of the {}", i + 1,
                                                   is_transform ? "feature transform" : "model"));
      }
    }
  }
  return split;
}

}  // namespace doppio

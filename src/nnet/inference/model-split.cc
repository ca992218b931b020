#include "nnet/inference/model-split.h"

#include <algorithm>

#include "nnet/components/splice.h"
#include "nnet/model/network.h"
#include "nnet/model/timing.h"

namespace doppio {
namespace {

/// What keeps the model's components out of the front, if anything does.
std::string_view BoundaryOf(const Nnet& model, int subsampling) {
  if (subsampling > 1) return "subsampling";
  return model.network().has_time_structure() || !model.network().is_chain() ? "model" : "";
}

/// Empty if chunks can pass this component. No Splice may follow `last_front`, if there is one.
std::string ObstacleIn(const Component& component, std::string_view place,
                       std::string_view last_front) {
  if (component.context() == Context::kWholeSequence) {
    return fmt::format(
        "needs a one-directional model, but {} is a {}, which needs the whole utterance", place,
        component.type());
  }
  if (component.context() != Context::kNeighbours) return "";
  if (component.type() != SpliceComponent::kType)
    return fmt::format("takes no nested {}, but {} holds one", SpliceComponent::kType, place);
  if (last_front.empty()) return "";
  return fmt::format("needs every {} in front of the {}, but {} comes after it", component.type(),
                     last_front, place);
}

}  // namespace

std::string ObstacleToChunks(const Nnet& transform, const Nnet& model, int subsampling) {
  const std::string_view boundary = BoundaryOf(model, subsampling);
  const std::string_view preposition = subsampling > 1 ? "after" : "in";
  std::string_view last_front;  // what no Splice may follow
  for (const Nnet* nnet : {&transform, &model}) {
    const bool is_transform = nnet == &transform;
    if (!boundary.empty() && !is_transform) last_front = boundary;
    for (int i = 0; i < nnet->size(); ++i) {
      const Component& component = *nnet->components()[i];
      const std::string place = fmt::format("component {} of the {}", i + 1,
                                            is_transform ? "feature transform" : "model");
      if (std::string obstacle = ObstacleIn(component, place, last_front); !obstacle.empty())
        return obstacle;
      if (component.context() != Context::kPast) continue;
      if (!boundary.empty() && is_transform)
        return fmt::format("needs every LSTM {} the {}, but {} is one", preposition, boundary,
                           place);
      last_front = "first LSTM";
    }
  }
  if (!Timing(model.components(), model.network().wiring(), subsampling).can_carry_state())
    return "needs every LSTM above the layers that have time offsets";
  return "";
}

ModelSplit SplitModel(const Nnet& transform, const Nnet& model, bool in_chunks, int subsampling) {
  const bool has_boundary = !BoundaryOf(model, subsampling).empty();
  ModelSplit split;
  int position = 0;  // in the chain, from 1
  for (const Nnet* nnet : {&transform, &model}) {
    const bool is_transform = nnet == &transform;
    for (const auto& component : nnet->components()) {
      ++position;
      const auto* splice = dynamic_cast<const SpliceComponent*>(component.get());
      if (splice != nullptr && !split.back_has_context && (is_transform || in_chunks)) {
        const auto [least, most] = std::ranges::minmax(splice->host_offsets());
        split.front_size = position;
        split.left += std::max(-least, 0);
        split.right += std::max(most, 0);
      } else if (has_boundary && is_transform) {
        split.front_size = position;
      } else if (component->context() != Context::kFrame) {
        split.back_has_context = true;
      }
    }
  }
  split.back_has_context = split.back_has_context || model.network().has_time_structure();
  return split;
}

}  // namespace doppio

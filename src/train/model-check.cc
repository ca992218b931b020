#include "train/model-check.h"

#include <algorithm>

#include "base/log.h"
#include "nnet/components/activation.h"
#include "nnet/components/parallel.h"
#include "nnet/components/softmax.h"

namespace doppio {
namespace {

/// Some columns of the output, and what makes them. A softmax's columns add up to 1.
struct OutputBlock {
  int first;
  int end;
  const Component* maker;
};

void AppendOutputBlocks(const Component& last, std::vector<OutputBlock>& blocks) {
  const auto append = [&](int width) {
    const int first = blocks.empty() ? 0 : blocks.back().end;
    blocks.push_back({first, first + width, &last});
  };
  if (const auto* parallel = dynamic_cast<const ParallelComponent*>(&last)) {
    for (const NestedModel& model : parallel->nested())
      AppendOutputBlocks(*model.components().back(), blocks);
  } else if (const auto* softmax = dynamic_cast<const BlockSoftmax*>(&last)) {
    std::ranges::for_each(softmax->widths(), append);
  } else {
    append(last.output_dim());
  }
}

bool MayGiveProbabilities(const Component& component) {
  return IsOutputSoftmax(component) || component.type() == HiddenSoftmax::kType ||
         component.type() == SigmoidComponent::kType ||
         dynamic_cast<const Container*>(&component) != nullptr;
}

/// `block` has columns in common with the task's, which start at `first`.
void CheckBlock(const OutputBlock& block, const Task& task, int first) {
  Require(task.kind != LossKind::kXent || MayGiveProbabilities(*block.maker),
          "cross-entropy needs probabilities, but the model ends in {}. Add a <Softmax>, or use "
          "--objective-function=mse",
          block.maker->type());
  Require(task.kind != LossKind::kCtc || (IsOutputSoftmax(*block.maker) && block.end == task.width),
          "CTC needs a model that ends in one <Softmax>, and not in {}", block.maker->type());
  if (!IsOutputSoftmax(*block.maker)) return;
  Require(block.first >= first && block.end <= first + task.width,
          "outputs {} to {} are one softmax, but belong to several tasks. End the model in a "
          "<BlockSoftmax> with the tasks' widths",
          block.first + 1, block.end);
  if (task.kind == LossKind::kMse) {
    Warn("A {} gets its true gradient only under cross-entropy; use a <HiddenSoftmax>",
         block.maker->type());
  }
}

}  // namespace

Objective ObjectiveFor(const TrainerOptions& options, const Nnet& nnet) {
  return Objective::Parse(options.objective_function, nnet.output_dim(), options.label_smoothing);
}

void CheckModel(const Nnet& nnet, const TrainerOptions& options) {
  Require(!nnet.empty(), "the model has no components");
  const ComponentList components = nnet.components();
  Require(options.cross_validate || std::ranges::any_of(components, &Component::is_trainable),
          "the model has nothing to train");
  const Objective objective = ObjectiveFor(options, nnet);
  std::vector<OutputBlock> blocks;
  AppendOutputBlocks(*components.back(), blocks);
  int first = 0;
  for (const Task& task : objective.tasks()) {
    for (const OutputBlock& block : blocks) {
      if (block.end > first && block.first < first + task.width) CheckBlock(block, task, first);
    }
    first += task.width;
  }
  Require(options.label_smoothing == 0 || objective.is_multitask() || blocks.size() == 1,
          "--label-smoothing of several softmaxes needs --objective-function=multitask,...");
  const auto lowest = std::ranges::find_if(components, &Component::is_trainable);
  for (auto above = lowest; above != components.end() && !options.cross_validate; ++above) {
    if (above != lowest && !(*above)->passes_derivative()) (*above)->FailToBackpropagate();
  }

  if (options.parallel.WantedLaunch() && !options.parallel.has_blocks()) {
    Require(options.batching.KindFor(nnet) != Batching::kFrames ||
                std::ranges::count(components, Context::kFrame, &Component::context) == nnet.size(),
            "the model takes a batch of frames for one sequence, which ranks can't share");
  }

  if (std::ranges::any_of(components.first(components.size() - 1),
                          [](const auto& inner) { return IsOutputSoftmax(*inner); })) {
    Warn(
        "A <Softmax> gets its true gradient only as the last component; inside, use a "
        "<HiddenSoftmax>");
  }
  if (objective.Is(LossKind::kXent) && blocks.size() > 1 &&
      !(options.frame_weights + options.utt_weights).empty()) {
    Warn(
        "With weights other than 1, the softmaxes that lack a frame's target learn from it too. "
        "Use --objective-function=multitask,...");
  }
}

}  // namespace doppio

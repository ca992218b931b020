#include "train/model-check.h"

#include <algorithm>

#include "base/log.h"
#include "nnet/components/activation.h"
#include "nnet/components/parallel.h"
#include "nnet/components/softmax.h"
#include "nnet/model/network.h"
#include "nnet/model/timing.h"
#include "train/loop/training-step.h"

namespace doppio {
namespace {

bool MayGiveProbabilities(const Component& component) {
  return IsOutputSoftmax(component) || component.type() == HiddenSoftmax::kType ||
         component.type() == SigmoidComponent::kType ||
         dynamic_cast<const Container*>(&component) != nullptr;
}

void AppendOutputBlocks(const Component& last, std::vector<OutputBlock>& blocks) {
  using enum OutputBlock::Kind;
  if (const auto* parallel = dynamic_cast<const ParallelComponent*>(&last)) {
    for (const NestedModel& model : parallel->nested())
      AppendOutputBlocks(*model.components().back(), blocks);
  } else if (const auto* softmax = dynamic_cast<const BlockSoftmax*>(&last)) {
    for (const int width : softmax->widths()) blocks.push_back({width, last.type(), kSoftmax});
  } else {
    const auto otherwise = MayGiveProbabilities(last) ? kPerhapsProbabilities : kOther;
    blocks.push_back(
        {last.output_dim(), last.type(), IsOutputSoftmax(last) ? kSoftmax : otherwise});
  }
}

void CheckTask(const Task& task, const Component& last, bool is_multitask,
               const TrainerOptions& options) {
  std::vector<OutputBlock> blocks;
  AppendOutputBlocks(last, blocks);
  const int task_end = task.first_col + task.width;
  int end = 0;
  for (const OutputBlock& block : blocks) {
    const int first = std::exchange(end, end + block.width);
    if (end <= task.first_col || first >= task_end) continue;
    Require(
        block.kind != OutputBlock::Kind::kSoftmax || (first >= task.first_col && end <= task_end),
        "outputs {} to {} are one softmax, but belong to several tasks. End the model in a "
        "<BlockSoftmax> with the tasks' widths",
        first + 1, end);
    task.criterion->CheckOutput(block);
  }
  if (is_multitask || blocks.size() == 1 || !task.criterion->smooths_labels()) return;
  Require(options.label_smoothing == 0,
          "--label-smoothing of several softmaxes needs --objective-function=multitask,...");
  if (!(options.frame_weights + options.utt_weights).empty()) {
    Warn(
        "With weights other than 1, the softmaxes that lack a frame's target learn from it too. "
        "Use --objective-function=multitask,...");
  }
}

/// Throws if a component that learns lies below one that passes no derivative.
void CheckDerivatives(const Network& network) {
  const Wiring& wiring = network.wiring();
  std::vector<bool> learns(wiring.signals());
  for (int i = 0; i < network.size(); ++i) {
    const Component& component = *network.components()[i];
    const bool below = std::ranges::any_of(wiring.nodes[i].from,
                                           [&](const Edge& edge) { return learns[edge.signal]; });
    if (below && !component.passes_derivative()) component.FailToBackpropagate();
    learns[wiring.SignalOf(i)] = below || component.is_trainable();
  }
}

bool HasInnerSoftmax(const Network& network) {
  return std::ranges::any_of(network.wiring().nodes, [&](const Wiring::Node& node) {
    return std::ranges::any_of(node.from, [&](const Edge& edge) {
      const Component* maker = network.MakerOf(edge.signal);
      return maker != nullptr && IsOutputSoftmax(*maker);
    });
  });
}

bool ReachesTrainable(const Objective& objective, const Network& network) {
  const Wiring& wiring = network.wiring();
  std::vector<int> scored;
  for (const Task& task : objective.tasks()) scored.push_back(wiring.outputs[task.output].signal);
  const Timing timing(network.components(), wiring, 0, scored);
  for (int i = 0; i < network.size(); ++i) {
    if (network.components()[i]->is_trainable() && timing.SpanOf(wiring.SignalOf(i))) return true;
  }
  return false;
}

}  // namespace

Objective ObjectiveFor(const TrainerOptions& options, const Nnet& nnet) {
  return ObjectiveFor(options.objective_function, nnet, options.label_smoothing, options.fuse,
                      options.lfmmi, options.lattice);
}

void CheckModel(const Nnet& nnet, const TrainerOptions& options) {
  Require(!nnet.empty(), "the model has no components");
  const Network& network = nnet.network();
  const ComponentList components = nnet.components();
  Require(options.cross_validate || std::ranges::any_of(components, &Component::is_trainable),
          "the model has nothing to train");
  const Objective objective = ObjectiveFor(options, nnet);
  Require(options.cross_validate || ReachesTrainable(objective, network),
          "the outputs of --objective-function have nothing to train");
  for (const Task& task : objective.tasks()) {
    const auto& [name, signal] = network.wiring().outputs[task.output];
    const auto check = [&, signal = signal] {
      CheckTask(task, *network.MakerOf(signal), objective.is_multitask(), options);
    };
    network.wiring().outputs.size() == 1 ? check() : InContext("the output " + name, check);
  }
  if (!objective.has_frame_targets()) {
    const bool needs_whole = objective.main_criterion().extent() == Criterion::Extent::kUtterance;
    const Batching batching = options.batching.ChosenKind().value_or(Batching::kUtterances);
    Require(needs_whole ? batching == Batching::kUtterances : batching != Batching::kFrames,
            "--objective-function={} needs batches of {}whole utterances, not of {}",
            options.objective_function, needs_whole ? "" : "chunks or ", options.batching.kind);
    Require(options.frame_weights.empty() && options.schedule.cv.frame_weights.empty(),
            "--objective-function={} scores sequences, so it takes --utt-weights but no "
            "--frame-weights",
            options.objective_function);
  }
  if (!options.cross_validate) CheckDerivatives(network);

  if (options.parallel.WantedLaunch() && !options.parallel.has_blocks()) {
    Require(options.batching.KindFor(nnet) != Batching::kFrames ||
                std::ranges::count(components, Context::kFrame, &Component::context) == nnet.size(),
            "the model takes a batch of frames for one sequence, which ranks can't share");
  }
  if (HasInnerSoftmax(network)) {
    Warn(
        "A <Softmax> gets its true gradient only as the last component; inside, use a "
        "<HiddenSoftmax>");
  }
}

}  // namespace doppio

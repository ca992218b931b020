#include "train/device-rule.h"

#include <algorithm>

#include "base/text.h"
#include "nnet/component.h"

namespace doppio {
namespace {

// A GPU takes a fixed time for a small step, and a CPU one that grows with its work. They cross
// near these numbers of multiplications; docs/reference/devices.md gives the rule.
constexpr int64_t kLeastForFrames = 50'000;
constexpr int64_t kLeastForSequences = 3'000;
constexpr int64_t kFramesOfShortUtterance = 100;

DevicePreference PreferredDevice(const Nnet& nnet, const BatchingOptions& batching) {
  int64_t weights = 0;
  for (const Parameter* parameter : nnet.Parameters()) {
    if (!parameter->learning().is_sparse) weights += parameter->size();
  }
  const bool steps_in_turn = std::ranges::any_of(nnet.components(), [](const auto& component) {
    return component->context() == Context::kPast ||
           component->context() == Context::kWholeSequence;
  });
  const bool has_utterances = !steps_in_turn && batching.KindFor(nnet) != Batching::kFrames;
  const int64_t rows = batching.WidthFor(nnet) * (has_utterances ? kFramesOfShortUtterance : 1);
  const int64_t least = steps_in_turn ? kLeastForSequences : kLeastForFrames;
  const bool wants_gpu = weights * rows >= least;
  return {wants_gpu,
          fmt::format("{} weights x {} {} are {} the {} from which a GPU is faster",
                      Grouped(weights), Grouped(rows), steps_in_turn ? "streams" : "frames",
                      wants_gpu ? "at least" : "fewer than", Grouped(least))};
}

}  // namespace

DeviceOptions DeviceOptionsFor(const TrainerOptions& options, const Nnet& nnet) {
  const Batching batching = options.batching.KindFor(nnet);
  DeviceOptions device = options.device;
  device.preference = PreferredDevice(nnet, options.batching);
  device.memory_flags = batching == Batching::kFrames ? "--minibatch-size or --randomizer-size"
                        : batching == Batching::kUtterances ? "--num-streams or --max-frames"
                                                            : "--num-streams or --batch-size";
  return device;
}

}  // namespace doppio

#include "train/optimizer-rule.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "nnet/components/activation.h"
#include "nnet/components/affine-transform.h"
#include "nnet/components/dropout.h"
#include "nnet/components/softmax.h"

namespace doppio {
namespace {

/// Whether this is what Kaldi's rate was chosen for: sigmoid layers under a softmax, on shuffled
/// frames.
bool IsSigmoidDnn(const BatchingOptions& batching, const Nnet& nnet) {
  const auto count = [&](std::string_view type) {
    return std::ranges::count(nnet.components(), type, &Component::type);
  };
  const int64_t layers = count(SigmoidComponent::kType);
  return layers > 0 && count(AffineTransform::kType) == layers + 1 &&
         nnet.size() == 2 * (layers + 1) + count(DropoutComponent::kType) &&
         IsOutputSoftmax(nnet.last_component()) && batching.KindFor(nnet) == Batching::kFrames;
}

/// A coefficient above 1 makes up for a small gradient, which AdamW does already.
bool HasRatesForSgd(const Nnet& nnet) {
  return std::ranges::any_of(nnet.Parameters(), [](const Parameter* parameter) {
    return parameter->learning().rate_coef > 1;
  });
}

/// Gradients are sums, so the rate falls as the batch grows. A sigmoid's slope of at most 1/4, and
/// an LSTM's gates, allow longer steps than other layers do.
float SgdRate(const TrainerOptions& options, const BatchingOptions& batching, const Nnet& nnet) {
  constexpr double kKaldiBatch = 256;
  constexpr double kFramesOfUtterance = 500;
  constexpr double kRecurrentStep = 0.5;  // along the mean gradient
  constexpr double kOtherStep = 0.1;
  const int subsampling = options.augmentation.frame_subsampling_factor;
  const Batching kind = batching.KindFor(nnet);
  const double rows = batching.WidthFor(nnet) * (kind == Batching::kFrames ? 1
                                                 : kind == Batching::kUtterances
                                                     ? kFramesOfUtterance
                                                     : batching.ChunkSteps(kind, subsampling));
  const double step = IsSigmoidDnn(batching, nnet) ? OptimizerOptions::kKaldiRate * kKaldiBatch
                      : kind == Batching::kFrames  ? kOtherStep
                                                   : kRecurrentStep;
  const double rate = (1 - options.optimizer.momentum) * step / std::max(rows, kKaldiBatch);
  return ParseNumber<float>(fmt::format("{:.3g}", rate));  // one that can be typed
}

}  // namespace

void ChooseOptimizer(TrainerOptions& options, const Objective& objective, const Nnet& nnet,
                     const Checkpointer* checkpoints) {
  const BatchingOptions batching = options.BatchingUnder(objective, nnet);
  OptimizerOptions& optimizer = options.optimizer;
  const auto saved = [&](std::string_view name) {
    return checkpoints != nullptr ? checkpoints->SavedOption(name) : std::nullopt;
  };
  const bool has_rate = optimizer.learn_rate != OptimizerOptions::kAutomaticRate;
  if (optimizer.rule == "auto") {
    const bool has_sgd_flags =
        has_rate || optimizer.momentum > 0 || optimizer.l1_penalty > 0 || optimizer.l2_penalty > 0;
    const bool suits_sgd = IsSigmoidDnn(batching, nnet) || HasRatesForSgd(nnet);
    optimizer.rule =
        has_sgd_flags ? "sgd" : saved("optimizer").value_or(suits_sgd ? "sgd" : "adamw");
  }
  if (has_rate) return;
  if (const std::optional<std::string> rate = saved("learn-rate")) {
    optimizer.learn_rate = ParseNumber<float>(*rate);
  } else {
    optimizer.learn_rate =
        optimizer.is_adam() ? OptimizerOptions::kUsualAdamRate : SgdRate(options, batching, nnet);
  }
  if (!options.cross_validate)
    Log("Training as with --optimizer={} --learn-rate={:g}", optimizer.rule, optimizer.learn_rate);
}

}  // namespace doppio

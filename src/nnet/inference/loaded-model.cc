#include "nnet/inference/loaded-model.h"

#include <algorithm>

#include "base/log.h"
#include "criterion/priors.h"
#include "nnet/components/activation.h"
#include "nnet/components/parallel.h"
#include "nnet/components/softmax.h"
#include "nnet/model/network.h"
#include "nnet/model/subsampling.h"

namespace doppio {
namespace {

void CheckOptions(const InferenceOptions& options) {
  Require(!options.no_softmax || !options.apply_log,
          "--no-softmax and --apply-log can't be used together");
  if (options.class_frame_counts.empty())
    WarnOfUnusedPriorFlags(options.prior_scale, options.prior_floor);
}

bool GivesProbabilities(const Component& last) {
  if (const auto* parallel = dynamic_cast<const ParallelComponent*>(&last)) {
    return std::ranges::any_of(parallel->nested(), [](const NestedModel& model) {
      return GivesProbabilities(*model.components().back());
    });
  }
  return IsOutputSoftmax(last) || last.type() == HiddenSoftmax::kType ||
         last.type() == SigmoidComponent::kType;
}

Nnet PrepareModel(Nnet nnet, const InferenceOptions& options) {
  CheckOptions(options);
  KeepChosenOutput(nnet, options);
  const bool keeps_its_end = !options.no_softmax || !nnet.RemoveFinalSoftmax();
  if (keeps_its_end && !options.apply_log && !options.class_frame_counts.empty() && !nnet.empty()) {
    const Component& last = nnet.last_component();
    Require(!GivesProbabilities(last),
            "--class-frame-counts takes log priors off logarithms, but the model ends in a {}, "
            "which gives probabilities. Give --apply-log{}",
            last.type(), IsOutputSoftmax(last) ? " or --no-softmax" : "");
  }
  if (keeps_its_end && options.no_softmax)
    Warn("--no-softmax changes nothing, because the model does not end in a softmax");
  return nnet;
}

}  // namespace

void KeepChosenOutput(Nnet& nnet, const InferenceOptions& options) {
  if (!options.output.empty()) {
    InContext("--output", [&] { nnet.KeepOutputs({&options.output, 1}); });
  } else if (!nnet.empty()) {
    nnet.KeepOutputs(std::array{nnet.network().wiring().outputs.front().name});
  }
}

LoadedModel::LoadedModel(Nnet nnet, const InferenceOptions& options)
    : model(PrepareModel(std::move(nnet), options)),
      transform(ChooseFeatureTransform(options.feature_transform, model)),
      subsampling(ChooseSubsampling(options.frame_subsampling_factor, model)),
      check(transform, model, options.has_ivectors()) {
  if (options.class_frame_counts.empty()) return;
  log_priors = ReadLogPriors(options.class_frame_counts, options.prior_floor);
  Require(std::ssize(log_priors) == output_dim(), "{} has {} counts but the model has {} outputs",
          options.class_frame_counts, log_priors.size(), output_dim());
}

}  // namespace doppio

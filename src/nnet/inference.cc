#include "nnet/inference.h"

#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "base/log.h"
#include "cumatrix/ops/arithmetic.h"
#include "io/codec.h"
#include "nnet/feature-transform.h"
#include "nnet/forward-pass.h"

namespace doppio {
namespace {

Vector ReadLogPriors(const InferenceOptions& options, int classes) {
  Vector priors = ReadObject<Vector>(options.class_frame_counts);
  const double total = std::accumulate(priors.begin(), priors.end(), 0.0);
  Require(std::ssize(priors) == classes, "{} has {} counts but the model has {} outputs",
          options.class_frame_counts, priors.size(), classes);
  Require(total > 0 && std::isfinite(total) && std::ranges::min(priors) >= 0,
          "{}: counts must be finite and not negative, and not all 0", options.class_frame_counts);
  // As in Kaldi, a class that was hardly seen gets a huge prior, and so is never chosen.
  const float unseen = std::sqrt(std::numeric_limits<float>::max());
  for (float& prior : priors) {
    const double share = prior / total;
    prior = share < options.prior_floor ? unseen : std::log(share + kProbabilityFloor);
  }
  return priors;
}

Nnet PrepareModel(Nnet nnet, const InferenceOptions& options) {
  Require(!options.no_softmax || !options.apply_log,
          "--no-softmax and --apply-log can't be used together");
  if (options.no_softmax && !nnet.RemoveFinalSoftmax()) {
    Warn("--no-softmax changes nothing, because the model does not end in a softmax");
  }
  if (!options.class_frame_counts.empty() && !options.no_softmax && !options.apply_log) {
    Warn(
        "Log priors are taken off outputs that may not be logarithms; is --apply-log or "
        "--no-softmax missing?");
  }
  return nnet;
}

}  // namespace

void InferenceOptions::Register(CommandLine& command_line) {
  command_line.Add("feature-transform", &feature_transform, "A model to run first");
  command_line.Add("no-softmax", &no_softmax, "Leave a final softmax out, and write logits");
  command_line.Add("apply-log", &apply_log, "Write the logarithm of the output");
  command_line.Add("class-frame-counts", &class_frame_counts,
                   "A vector of counts, whose log priors are taken off the output");
  command_line.Add("prior-scale", &prior_scale, "Scale of the log priors");
  command_line.Add("prior-floor", &prior_floor, "A class with a smaller prior is ruled out");
  command_line.Add("fuse", &fuse, "Run neighbouring components as one op where possible");
}

class Inference::Pipeline {
 public:
  Pipeline(Device& device, Nnet nnet, const InferenceOptions& options)
      : device_(device),
        options_(options),
        model_(PrepareModel(std::move(nnet), options)),
        transform_(ReadFeatureTransform(options.feature_transform, model_)),
        check_(transform_, model_) {
    if (!transform_.empty()) AddStage(transform_, /*may_round=*/false);
    if (!model_.empty()) AddStage(model_, /*may_round=*/true);
    if (!options.class_frame_counts.empty()) {
      const int classes = (model_.empty() ? transform_ : model_).output_dim();
      log_priors_ = CuVector(device, ReadLogPriors(options, classes));
    }
  }

  Matrix Run(ConstMatrixView features) {
    if (features.rows() == 0) return {};
    check_(features);
    MatrixView signal = Upload(features);
    for (ForwardPass& stage : stages_) {
      signal = stage.Run(stage.size(), signal, {});
    }
    if (options_.apply_log) device_.Run(ApplyLog{.floor = kProbabilityFloor, .y = signal});
    if (log_priors_.size() > 0) {
      device_.Run(AddVecToRows{.alpha = -options_.prior_scale, .row = log_priors_, .y = signal});
    }
    Matrix output = ToHost(device_, signal);
    if (const auto bad = FindNonFinite(output)) {
      Fail("output {} of frame {} is {}", bad->col, bad->row, output(bad->row, bad->col));
    }
    return output;
  }

 private:
  void AddStage(const Nnet& nnet, bool may_round) {
    stages_.emplace_back(device_, nnet.components(), nnet.input_dim(),
                         ForwardOptions{.fuse = options_.fuse, .may_round = may_round});
  }

  MatrixView Upload(ConstMatrixView features) {
    if (std::cmp_less(input_.size(), features.size())) {
      input_ = CuVector(device_, 2 * features.size());
    }
    const MatrixView input(input_.data(), features.rows(), features.cols(), features.cols());
    device_.Run(CopyH2D{.from = features, .to = input});
    return input;
  }

  Device& device_;
  InferenceOptions options_;
  Nnet model_;
  Nnet transform_;
  FeatureCheck check_;
  std::vector<ForwardPass> stages_;
  CuVector input_;
  CuVector log_priors_;
};

Inference::Inference(Device& device, Nnet nnet, const InferenceOptions& options)
    : pipeline_(std::make_unique<Pipeline>(device, std::move(nnet), options)) {}

Inference::~Inference() = default;

Matrix Inference::Run(ConstMatrixView features) { return pipeline_->Run(features); }

}  // namespace doppio

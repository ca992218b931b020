#include "train/training-job.h"

#include <algorithm>
#include <limits>
#include <optional>

#include "base/log.h"
#include "nnet/components/activation.h"
#include "nnet/components/softmax.h"
#include "train/loss-log.h"
#include "train/trainer.h"

namespace doppio {
namespace {

/// A Softmax passes derivatives on unchanged, which is right only at the end, under cross-entropy.
void CheckModel(const Nnet& nnet, const TrainerOptions& options) {
  Require(!nnet.empty(), "the model has no components");
  const ComponentList components = nnet.components();
  Require(options.cross_validate || std::ranges::any_of(components, &Component::is_trainable),
          "the model has nothing to train");
  const bool is_xent = ParseObjective(options.objective_function) == Objective::kXent;
  const std::string_view last = components.back()->type();
  Require(!is_xent || last == SoftmaxComponent::kType || last == SigmoidComponent::kType,
          "cross-entropy needs probabilities, but the model ends in {}. Add a <Softmax>, or use "
          "--objective-function=mse",
          last);
  const ComponentList others = components.first(components.size() - (is_xent ? 1 : 0));
  if (std::ranges::count(others, SoftmaxComponent::kType, &Component::type) > 0) {
    Warn("A <Softmax> gets its true gradient only as the last component, under cross-entropy");
  }
}

Nnet ReadModel(const std::string& rxfilename, const TrainerOptions& options) {
  Nnet nnet = Nnet::Read(rxfilename);
  InContext(rxfilename, [&] { CheckModel(nnet, options); });
  return nnet;
}

void RequireRereadable(const DataSet& data) {
  for (const std::string& table :
       {data.features, data.targets, data.frame_weights, data.utt_weights}) {
    Require(table.empty() || CanReadTableTwice(table),
            "{} can be read only once, but each iteration needs it. Give a file, or a command as "
            "in 'ark:command |'",
            table);
  }
}

Advice AdviceFor(const TrainerOptions& options, const Nnet& nnet) {
  const std::string batching = options.batching.ResolvedFor(nnet).batching;
  return {.batch_flag = batching == "frames" ? "--minibatch-size" : "--num-streams",
          .is_fused = options.fuse,
          .carries_state = batching == "chunks"};
}

class TrainingJob {
 public:
  TrainingJob(const TrainerOptions& options, DataSet data, const std::string& model)
      : options_(options),
        data_(std::move(data)),
        nnet_(ReadModel(model, options)),
        transform_(ReadFeatureTransform(options.feature_transform, nnet_)),
        device_(options.device),
        profiles_(device_, options.profile, AdviceFor(options, nnet_)),
        trainer_(device_, nnet_, transform_, options) {}

  void Validate() {
    const IterationResult result = trainer_.Validate(data_);
    LogResult(result);
    const Report report = profiles_.Complete(result.report);
    profiles_.PrintTable(report);
    profiles_.WriteJson(report);
  }

  void TrainAtFixedRate() {
    for (int iteration = 1; iteration <= options_.schedule.iterations(); ++iteration) {
      profiles_.WriteJson(Train(iteration, options_.sgd.learn_rate));
    }
  }

  /// Leaves the model as it was after the last iteration that was accepted.
  void TrainByNewbob() {
    const double initial_loss = ValidationLoss();
    Newbob newbob(options_.schedule.newbob, options_.sgd.learn_rate, initial_loss);
    std::vector<Matrix> best = Snapshot();
    int best_iteration = 0;
    for (int i = 1; i <= options_.schedule.iterations() && !newbob.is_finished(); ++i) {
      const double loss = TrainAndValidate(i, newbob.learn_rate());
      const bool is_accepted = newbob.Judge(loss);
      Log("Iteration {} is {}, with a validation loss of {:g}", i,
          is_accepted ? "accepted" : "rejected", loss);
      if (is_accepted) {
        best = Snapshot();
        best_iteration = i;
      } else {
        Restore(best);
      }
    }
    Require(newbob.loss() < initial_loss,
            "training did not lower the validation loss from {:g}. Try a lower --learn-rate",
            initial_loss);
    Log("The best model is that of iteration {}, with a validation loss of {:g}", best_iteration,
        newbob.loss());
  }

  void WriteModel(const std::string& wxfilename) { nnet_.Write(wxfilename, options_.binary); }
  void CloseProfiles() { profiles_.Close(); }

 private:
  Report Train(int iteration, float learn_rate) {
    Log("Iteration {}: training at a rate of {:g}", iteration, learn_rate);
    const IterationResult result = trainer_.Train(data_, iteration, learn_rate);
    LogResult(result);
    Report report = profiles_.Complete(result.report);
    profiles_.PrintTable(report);
    return report;
  }

  double ValidationLoss() {
    Log("Validating");
    const IterationResult result = trainer_.Validate(options_.schedule.cv);
    LogResult(result);
    return AverageLoss(result.sums);
  }

  /// Under a schedule, divergence costs one iteration and not the whole run.
  double TrainAndValidate(int iteration, float learn_rate) {
    try {
      Report report = Train(iteration, learn_rate);
      const double loss = ValidationLoss();
      report.cv_loss = loss;
      profiles_.WriteJson(report);
      return loss;
    } catch (const Divergence& error) {
      Warn("Iteration {}: {}", iteration, error.what());
      return std::numeric_limits<double>::infinity();
    }
  }

  void LogResult(const IterationResult& result) const {
    Log("{}", result.summary);
    Log("{}", DescribeLoss(ParseObjective(options_.objective_function), nnet_.output_dim(),
                           result.sums, result.loss_by_stretch));
  }

  std::vector<Matrix> Snapshot() const {
    std::vector<Matrix> values;
    for (const Parameter* parameter : nnet_.Parameters()) values.push_back(parameter->ToHost());
    return values;
  }

  void Restore(const std::vector<Matrix>& values) {
    auto value = values.begin();
    for (Parameter* parameter : nnet_.Parameters()) parameter->Assign(*value++);
  }

  const TrainerOptions& options_;
  DataSet data_;
  Nnet nnet_;
  Nnet transform_;
  Device device_;
  ProfileOutput profiles_;
  Trainer trainer_;
};

}  // namespace

void RunTrainingJob(const TrainerOptions& options, std::span<const std::string> arguments) {
  options.Check();
  Require(arguments.size() == (options.cross_validate ? 3U : 4U), "{}",
          options.cross_validate ? "--cross-validate writes no model, so it takes three arguments"
                                 : "the fourth argument, where to write the model, is missing");
  options.profile.CheckApartFrom(arguments);
  const DataSet data{arguments[0], arguments[1], options.frame_weights, options.utt_weights};
  if (options.schedule.iterations() > 1 || options.schedule.has_cv()) {
    RequireRereadable(data);
    RequireRereadable(options.schedule.cv);
  }
  if (!options.cross_validate) CheckWritable(arguments[3]);

  TrainingJob job(options, data, arguments[2]);
  if (options.cross_validate) {
    job.Validate();
  } else {
    options.schedule.has_cv() ? job.TrainByNewbob() : job.TrainAtFixedRate();
  }
  job.CloseProfiles();  // first, so that a run that fails has not replaced the model
  if (!options.cross_validate) job.WriteModel(arguments[3]);
}

}  // namespace doppio

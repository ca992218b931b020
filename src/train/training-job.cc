#include "train/training-job.h"

#include <algorithm>
#include <limits>
#include <optional>

#include "base/log.h"
#include "nnet/training-step.h"
#include "train/device-rule.h"
#include "train/loss-log.h"
#include "train/model-check.h"
#include "train/trainer.h"

namespace doppio {
namespace {

Nnet ReadModel(const std::string& rxfilename, const TrainerOptions& options) {
  Nnet nnet = Nnet::Read(rxfilename);
  InContext(rxfilename, [&] { CheckModel(nnet, options); });
  return nnet;
}

Advice AdviceFor(const TrainerOptions& options, const Nnet& nnet) {
  const std::string_view batching = options.batching.KindFor(nnet);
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
        device_(DeviceOptionsFor(options, nnet_)),
        profiles_(device_, options.profile, AdviceFor(options, nnet_)),
        seed_(SeedFor(options.seed, nnet_)),
        step_(device_, nnet_, Objective::Parse(options.objective_function, nnet_.output_dim()),
              options.sgd, {.fuse = options.fuse, .seed = seed_}),
        trainer_(device_, step_, nnet_, transform_, options, seed_) {}

  void Validate() {
    const IterationResult result = trainer_.Validate(data_);
    result.Log();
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
    step_.optimizer().Restart(learn_rate);
    const IterationResult result = trainer_.Train(data_, iteration);
    result.Log();
    Report report = profiles_.Complete(result.report);
    profiles_.PrintTable(report);
    return report;
  }

  double ValidationLoss() {
    Log("Validating");
    const IterationResult result = trainer_.Validate(options_.schedule.cv);
    result.Log();
    return result.report.loss.value_or(0);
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
  int seed_;
  TrainingStep step_;
  Trainer trainer_;
};

}  // namespace

void RunTrainingJob(const TrainerOptions& options, std::span<const std::string> arguments) {
  options.Check();
  Require(arguments.size() == (options.cross_validate ? 3U : 4U), "{}",
          options.cross_validate ? "--cross-validate writes no model, so it takes three arguments"
                                 : "the fourth argument, where to write the model, is missing");
  const DataSet& cv = options.schedule.cv;
  options.profile.CheckApartFrom(
      {arguments[0], arguments[1], arguments[2], options.feature_transform, options.frame_weights,
       options.utt_weights, cv.features, cv.targets, cv.frame_weights, cv.utt_weights},
      options.cross_validate ? "" : arguments[3]);
  Require(!arguments[1].empty(), "the second argument, the table of targets, is empty");
  const DataSet data{arguments[0], arguments[1], options.frame_weights, options.utt_weights};
  if (options.schedule.iterations() > 1 || options.schedule.has_cv()) {
    data.RequireRereadable();
    options.schedule.cv.RequireRereadable();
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

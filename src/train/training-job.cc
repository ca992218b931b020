#include "train/training-job.h"

#include <deque>
#include <limits>
#include <optional>

#include "base/log.h"
#include "nnet/training-step.h"
#include "train/device-rule.h"
#include "train/loss-log.h"
#include "train/model-check.h"
#include "train/snapshot.h"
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
        step_(device_, nnet_, ObjectiveFor(options, nnet_), options.optimizer,
              {.fuse = options.fuse, .seed = seed_}),
        trainer_(device_, step_, nnet_, transform_, options_, seed_) {}

  void Validate() {
    const IterationResult result = trainer_.Validate(data_);
    result.Log();
    const Report report = profiles_.Complete(result.report);
    profiles_.PrintTable(report);
    profiles_.WriteJson(report);
  }

  void Train() {
    options_.schedule.kind() == ScheduleOptions::Kind::kNewbob ? TrainByNewbob() : TrainByPlan();
    if (kept_.size() < 2) return;
    Restore(MeanOf(kept_), nnet_);
    Log("The model is the mean of those after the last {} iterations that were kept", kept_.size());
    if (options_.schedule.has_cv()) ValidationLoss();
  }

  void WriteModel(const std::string& wxfilename) { nnet_.Write(wxfilename, options_.binary); }
  void CloseProfiles() { profiles_.Close(); }

 private:
  void TrainByPlan() {
    const ScheduleOptions& schedule = options_.schedule;
    for (int i = 1; i <= schedule.iterations(); ++i) {
      RunIteration(i, options_.optimizer.learn_rate);
      if (schedule.average_last > 1 && i + schedule.average_last > schedule.iterations()) Keep();
    }
  }

  /// Leaves the model as it was after the last iteration that was accepted.
  void TrainByNewbob() {
    const double initial_loss = ValidationLoss();
    Newbob newbob(options_.schedule.newbob, options_.optimizer.learn_rate, initial_loss);
    const Snapshot initial = TakeSnapshot(nnet_);
    int best_iteration = 0;
    for (int i = 1; i <= options_.schedule.iterations() && !newbob.is_finished(); ++i) {
      const double loss = TryIteration(i, newbob.learn_rate());
      const bool is_accepted = newbob.Judge(loss);
      Log("Iteration {} is {}, with a validation loss of {:g}", i,
          is_accepted ? "accepted" : "rejected", loss);
      if (is_accepted) {
        Keep();
        best_iteration = i;
      } else {
        Restore(kept_.empty() ? initial : kept_.back(), nnet_);
        step_.optimizer().Reset();
      }
    }
    Require(newbob.loss() < initial_loss,
            "training did not lower the validation loss from {:g}. Try a lower --learn-rate",
            initial_loss);
    Log("The best model is that of iteration {}, with a validation loss of {:g}", best_iteration,
        newbob.loss());
  }

  /// Returns the validation loss, if there is a held-out set.
  std::optional<double> RunIteration(int iteration, float learn_rate) {
    const RatePlan plan = options_.schedule.PlanFor(iteration, learn_rate, last_steps_);
    Log("Iteration {}: training at a rate of {:g}{}", iteration, plan.Rate(),
        plan.phase_per_step > 0 ? " and falling" : "");
    step_.optimizer().BeginIteration(plan);
    const IterationResult result = trainer_.Train(data_, iteration);
    last_steps_ = result.steps;
    result.Log();
    Report report = profiles_.Complete(result.report);
    profiles_.PrintTable(report);
    if (options_.schedule.has_cv()) report.cv_loss = ValidationLoss();
    profiles_.WriteJson(report);
    return report.cv_loss;
  }

  /// Under newbob, divergence costs one iteration and not the whole run.
  double TryIteration(int iteration, float learn_rate) {
    try {
      return RunIteration(iteration, learn_rate).value_or(0);
    } catch (const Divergence& error) {
      Warn("Iteration {}: {}", iteration, error.what());
      return std::numeric_limits<double>::infinity();
    }
  }

  double ValidationLoss() {
    Log("Validating");
    const IterationResult result = trainer_.Validate(options_.schedule.cv);
    result.Log();
    return result.report.loss.value_or(0);
  }

  void Keep() {
    if (std::ssize(kept_) == options_.schedule.average_last) kept_.pop_front();
    kept_.push_back(TakeSnapshot(nnet_));
  }

  TrainerOptions options_;
  DataSet data_;
  Nnet nnet_;
  Nnet transform_;
  Device device_;
  ProfileOutput profiles_;
  int seed_;
  TrainingStep step_;
  Trainer trainer_;
  int64_t last_steps_ = 0;     // of the last iteration
  std::deque<Snapshot> kept_;  // the models to average, the latest last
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

  TrainingJob job(options.Resolved(), data, arguments[2]);
  options.cross_validate ? job.Validate() : job.Train();
  job.CloseProfiles();  // first, so that a run that fails has not replaced the model
  if (!options.cross_validate) job.WriteModel(arguments[3]);
}

}  // namespace doppio

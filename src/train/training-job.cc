#include "train/training-job.h"

#include <algorithm>
#include <deque>
#include <limits>

#include "base/log.h"
#include "nnet/model/subsampling.h"
#include "ranks/watchdog.h"
#include "train/loop/final-check.h"
#include "train/loop/job.h"
#include "train/loop/training-step.h"
#include "train/model-check.h"
#include "train/optimizer-rule.h"

namespace doppio {
namespace {

Nnet ReadModel(const std::string& rxfilename, const TrainerOptions& options) {
  Nnet nnet = Nnet::Read(rxfilename);
  InContext(rxfilename, [&] { CheckModel(nnet, options); });
  return nnet;
}

IterationLimit LimitOf(const ScheduleOptions& schedule) {
  return {.option = "max-iters",
          .value = schedule.iterations(),
          .usual = schedule.usual_iterations(),
          .may_rise = schedule.kind() != ScheduleOptions::Kind::kCosine};
}

bool HasUnmeasuredStatistics(const Nnet& nnet) {
  return std::ranges::any_of(nnet.Parameters(), [](const Parameter* parameter) {
    return parameter->learning().is_statistic &&
           parameter->ToHost() == Matrix(parameter->rows(), parameter->cols());
  });
}

class TrainingJob final : public Job {
 public:
  TrainingJob(Ranks& ranks, const TrainerOptions& options, DataSet data, Nnet model,
              std::unique_ptr<Checkpointer> checkpoints)
      : Job(ranks, options, LimitOf(options.schedule), std::move(data), std::move(model),
            std::move(checkpoints)),
        schedule_(options.schedule),
        as_read_(options.cross_validate || IsNewbob() ? Snapshot() : TakeSnapshot(nnet())),
        step_(device(), nnet(), ObjectiveFor(options, nnet()), options.optimizer, plan_options(),
              parallel().batch_reducer()),
        newbob_(NewbobFrom(0)) {
    Use(step_);
  }

 private:
  bool IsNewbob() const { return schedule_.kind() == ScheduleOptions::Kind::kNewbob; }

  Newbob NewbobFrom(double loss) {
    return {schedule_.newbob, options().optimizer.learn_rate, loss,
            step_.loss().objective().LeastLossScale()};
  }

  void RunIterations() override {
    IsNewbob() ? TrainByNewbob() : TrainByPlan();
    if (trainer().earlier_steps() < schedule_.warmup_steps) {
      Warn("Training ended after {} steps, within --warmup-steps={}", trainer().earlier_steps(),
           schedule_.warmup_steps);
    }
    if (kept_.size() > 1) {
      Restore(MeanOf(kept_), nnet());
      Log("The model is the mean of those after the last {} iterations that were kept",
          kept_.size());
      if (schedule_.has_cv()) ValidationLoss();
    }
    if (!IsNewbob()) JudgeLastModel();
  }

  void Reopen() override {
    if (kept_.size() > 1) Restore(kept_.back(), nnet());
  }

  /// Newbob has no need of this, since it judges every iteration on the held-out set.
  void JudgeLastModel() {
    double after = SampleLoss();
    const double guessing = step_.loss().objective().GuessingLoss();
    const auto is_ruined = [&](double before) {
      return IsRuined(before, after, guessing, options().is_strict);
    };
    if (!is_ruined(0)) return;
    const Snapshot last = TakeSnapshot(nnet());
    Restore(as_read_, nnet());
    const double before = SampleLoss();
    // A new batch norm does not scale its input until training has measured that. Once it does,
    // random output weights can cost a nat for each task.
    const double allowed =
        HasUnmeasuredStatistics(nnet()) ? guessing + step_.loss().objective().tasks().size() : 0;
    Restore(last, nnet());
    if (!is_ruined(std::max(before, allowed))) return;
    // After a few large steps, the running statistics are those of other weights.
    if (RemeasureStatistics()) {
      after = SampleLoss();
      if (!is_ruined(std::max(before, allowed)))
        return Log(
            "Batch norm's statistics lagged behind the weights, and were measured again on a "
            "sample of the data");
      Restore(last, nnet());
    }
    const OptimizerOptions& optimizer = options().optimizer;
    throw Divergence(fmt::format(
        "training diverged: on a sample of its data, the loss rose from {:.4g} before the first "
        "step to {:.4g} after the last. Try {}a --learn-rate below {:g}",
        before, after, optimizer.is_adam() ? "--optimizer=" + optimizer.rule + " with " : "",
        optimizer.learn_rate));
  }

  void BeginIteration() override {
    const RatePlan plan =
        schedule_.PlanFor(iteration(), newbob_.learn_rate(), trainer().last_steps());
    Log("Iteration {}: training at a rate of {:g}{}{}", iteration(), plan.Rate(),
        plan.phase_per_step > 0 ? " and falling" : "",
        trainer().earlier_steps() - steps_at_reset_ < plan.warmup_steps ? ", less the warm-up"
                                                                        : "");
    step_.BeginIteration(plan, trainer().earlier_steps());
  }

  void Exchange(const StateExchange& state) override {
    newbob_.Exchange(state.Part("newbob"));
    state("initial-loss", initial_loss_);
    state("best-iteration", best_iteration_);
    state("steps-at-reset", steps_at_reset_);
    ExchangeSnapshot(state.Part("initial"), initial_);
    state.ForEach("kept", kept_, ExchangeSnapshot);
  }

  void TrainByPlan() {
    for (; iteration() <= schedule_.iterations(); NextIteration()) {
      RunIteration();
      if (schedule_.average_last > 1 &&
          iteration() + schedule_.average_last > schedule_.iterations())
        Keep();
    }
  }

  /// Leaves the model as it was after the last iteration that was accepted.
  void TrainByNewbob() {
    if (initial_.empty() && kept_.empty()) {
      initial_loss_ = ValidationLoss();
      newbob_ = NewbobFrom(initial_loss_);
      initial_ = TakeSnapshot(nnet());
    }
    for (; iteration() <= schedule_.iterations() && !newbob_.is_finished(); NextIteration()) {
      const double loss = TryIteration();
      // Ranks with shares of the data differ in their steps, but must decide alike.
      const auto [was_warming_up] = parallel().Any(
          std::array{trainer().earlier_steps() - trainer().last_steps() < schedule_.warmup_steps});
      const bool is_accepted = newbob_.Judge(loss, was_warming_up);
      Log("Iteration {} is {}, with a validation loss of {:g}", iteration(),
          is_accepted ? "accepted" : "rejected", loss);
      if (is_accepted) {
        Keep();
        initial_.clear();
        best_iteration_ = iteration();
      } else {
        Restore(kept_.empty() ? initial_ : kept_.back(), nnet());
        step_.optimizer().Reset();
        steps_at_reset_ = trainer().earlier_steps();
      }
    }
    Require(newbob_.loss() < initial_loss_,
            "training did not lower the validation loss from {:g}. Try a lower --learn-rate",
            initial_loss_);
    Log("The best model is that of iteration {}, with a validation loss of {:g}", best_iteration_,
        newbob_.loss());
  }

  /// Under newbob, divergence costs one iteration and not the whole run.
  double TryIteration() {
    try {
      return RunIteration().value_or(0);
    } catch (const Divergence& error) {
      Warn("Iteration {}: {}", iteration(), error.what());
      return std::numeric_limits<double>::infinity();
    }
  }

  void Keep() {
    if (std::ssize(kept_) == schedule_.average_last) kept_.pop_front();
    kept_.push_back(TakeSnapshot(nnet()));
  }

  ScheduleOptions schedule_;
  Snapshot as_read_;  // for JudgeLastModel()
  TrainingStep step_;
  Newbob newbob_;  // under the other schedules it keeps the first rate
  double initial_loss_ = 0;
  int best_iteration_ = 0;
  int64_t steps_at_reset_ = 0;  // the warm-up starts again there
  Snapshot initial_;            // under newbob, until an iteration is accepted
  std::deque<Snapshot> kept_;   // the models to average, the latest last
};

/// A launcher gives standard input to one rank alone.
void RequireForEachRank(const TrainerOptions& options, const DataSet& data,
                        const std::string& model) {
  data.RequireRereadable("rank");
  options.schedule.cv.RequireRereadable("rank");
  for (const std::string& file : {model, options.feature_transform}) {
    Require(file.empty() || file == "auto" || CanReadTwice(file),
            "{} can be read only once, but each rank needs it", file);
  }
}

/// The subsampling and the optimiser are also set in `options`, where checkpoints look.
TrainerOptions Resolve(TrainerOptions& options, const Nnet& nnet, const Checkpointer* checkpoints) {
  int& subsampling = options.augmentation.frame_subsampling_factor;
  subsampling = ChooseSubsampling(subsampling, nnet);
  const Objective objective = ObjectiveFor(options, nnet);
  ChooseOptimizer(options, objective, nnet, checkpoints);
  return options.Resolved(objective, nnet);
}

void RunOn(Ranks& ranks, TrainerOptions& options, std::span<const std::string> arguments) {
  options.Check();
  Require(arguments.size() == (options.cross_validate ? 3U : 4U), "{}",
          options.cross_validate ? "--cross-validate writes no model, so it takes three arguments"
                                 : "the fourth argument, where to write the model, is missing");
  RequireTables(arguments[0], arguments[1], arguments[2]);
  const DataSet data{arguments[0], arguments[1], options.frame_weights, options.utt_weights,
                     options.lattices};
  if (options.schedule.iterations() > 1 || options.schedule.has_cv()) {
    data.RequireRereadable();
    options.schedule.cv.RequireRereadable();
  }
  if (ranks.size() > 1) RequireForEachRank(options, data, arguments[2]);
  if (ranks.is_first())
    options.DeclareFiles(data, arguments[2], options.cross_validate ? "" : arguments[3]);

  Nnet nnet = ReadModel(arguments[2], options);
  std::unique_ptr<Checkpointer> checkpoints = Checkpointer::Open(ranks, options.checkpoints);
  const TrainerOptions resolved = Resolve(options, nnet, checkpoints.get());
  TrainingJob job(ranks, resolved, data, std::move(nnet), std::move(checkpoints));
  // Once more, since freeing a GPU's memory could wait for ever for the other ranks.
  ranks.Guard([&] { options.cross_validate ? job.Validate() : job.Train(arguments[3]); });
}

}  // namespace

void RunTrainingJob(TrainerOptions& options, std::span<const std::string> arguments) {
  const std::optional<Launch> launch = options.parallel.WantedLaunch();
  std::optional<Watchdog> watchdog;
  if (launch && options.parallel.timeout_s > 0)
    watchdog.emplace(*launch, options.parallel.timeout_s);
  const std::unique_ptr<Ranks> ranks = launch ? Ranks::Start(*launch) : std::make_unique<Ranks>();
  ranks->Guard([&] { RunOn(*ranks, options, arguments); });
}

}  // namespace doppio

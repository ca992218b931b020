#include "train/loop/job.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "base/log-control.h"
#include "base/log.h"
#include "base/scope-exit.h"
#include "base/stop-signal.h"
#include "io/filename.h"
#include "nnet/components/batch-norm.h"
#include "nnet/model/model-file.h"
#include "nnet/model/timing.h"
#include "train/device-rule.h"

namespace doppio {
namespace {

RunFacts FactsOf(const TrainerOptions& options, const Nnet& nnet, int ranks) {
  const Batching batching = options.batching.KindFor(nnet);
  return {.batch_flag = batching == Batching::kFrames ? "--minibatch-size" : "--num-streams",
          .is_fused = options.fuse,
          .carries_state = batching == Batching::kChunks,
          .ranks = ranks,
          .shuffles_chunks = batching == Batching::kShuffledChunks};
}

/// Kaldi's scripts start a trainer for each iteration, always with one seed. This mixes in what has
/// been learnt, so that the order of the frames and the dropout differ each time. The biases are
/// enough for that, if any of them learns.
int SeedFor(int seed, const Nnet& nnet) {
  const std::vector<Parameter*> parameters = nnet.Parameters();
  const bool biases_learn = std::ranges::any_of(parameters, [](const Parameter* parameter) {
    return parameter->is_vector() && parameter->is_trainable();
  });
  auto hash = static_cast<uint32_t>(seed);  // FNV-1a
  for (const Parameter* parameter : parameters) {
    if (biases_learn && !parameter->is_vector()) continue;
    const Matrix values = parameter->ToHost();
    for (const float value : values.values())
      hash = (hash ^ std::bit_cast<uint32_t>(value)) * 16777619;
  }
  return static_cast<int>(hash);
}

/// Ranks with their own data get their own order and dropout.
int SeedOfShare(int seed, DataShare share) { return seed ^ (share.first << 16); }

void ExchangeReport(const StateExchange& state, Report& report) {
  std::string json = state.restores() ? "" : FormatJson(report);
  state("json", json);
  if (state.restores()) report = ParseReport(json);
}

void KeepIfBest(const Report& report, std::optional<IterationLosses>& best) {
  if (report.cv_loss && (!best || *report.cv_loss < best->cv_loss))
    best = {report.iteration, report.loss.value_or(0), *report.cv_loss};
}

bool IsPlainFile(const std::string& wxfilename) {
  return ParseWxfilename(wxfilename).kind == Filename::Kind::kFile &&
         !wxfilename.starts_with("/dev/") && CanReadTwice(wxfilename);
}

/// It takes a pass over the models, so it is left empty where nothing needs it.
RunIdentity IdentityOf(const TrainerOptions& options, const IterationLimit& limit, const Nnet& nnet,
                       const Nnet& transform, const Device& device, int ranks) {
  if (!options.checkpoints.has_folder() && !options.parallel.WantedLaunch()) return {};
  Require(options.checkpoints.command_line != nullptr,
          "checkpoints and ranks need options from a command line");
  return {*options.checkpoints.command_line, limit, nnet, transform, device, options.fuse, ranks};
}

}  // namespace

Job::Job(Ranks& ranks, const TrainerOptions& options, const IterationLimit& limit, DataSet data,
         Nnet nnet, std::unique_ptr<Checkpointer> checkpoints)
    : options_(options),
      data_(std::move(data)),
      nnet_(std::move(nnet)),
      transform_(ChooseFeatureTransform(options.feature_transform, nnet_)),
      device_(PlacedAmong(ranks, DeviceOptionsFor(options, nnet_))),
      profiles_(ranks.is_first()
                    ? std::make_unique<ProfileOutput>(device_, options.profile,
                                                      FactsOf(options, nnet_, ranks.size()))
                    : nullptr),
      identity_(IdentityOf(options, limit, nnet_, transform_, device_, ranks.size())),
      parallel_(DataParallel::Make(ranks, options.parallel, device_, nnet_,
                                   [&] {
                                     return fmt::format("{}, --fuse={}, --profile={}",
                                                        identity_.Describe(), options.fuse,
                                                        options.device.profile);
                                   })),
      seed_(SeedFor(SeedOfShare(options.seed, parallel_->data_share()), nnet_)),
      last_good_(device_, nnet_),
      checkpoints_(std::move(checkpoints)) {
  if (checkpoints_) CatchStopSignals();
}

void Job::Use(Step& step) {
  step_ = &step;
  trainer_ =
      std::make_unique<Trainer>(device_, step, nnet_, transform_, options_, seed_, *parallel_);
}

void Job::Train(const std::string& wxfilename) {
  if (checkpoints_) Resume();
  if (!is_finished_) {
    try {
      RunIterations();
    } catch (const Divergence& error) {
      const std::string kept = KeepLastGoodModel(wxfilename);
      parallel_->ranks()
          .Barrier();  // all ranks see it, and none may end the job before that is written
      Fail("{}. {}", error.what(), kept);
    }
    is_finished_ = true;
    if (checkpoints_) Save();  // in case the model can't be written
  }
  parallel_->ranks().ShareWarnings();
  if (!parallel_->ranks().is_first()) return;
  LogBriefly(last_table_);
  WriteModel(wxfilename);
  InContext("the model is written, but not the profile", [&] { profiles_->Close(); });
}

void Job::Validate() {
  const IterationResult result = RunPass(trainer_->BeginValidation(data_));
  result.Log();
  if (!profiles_) return;
  const Report report = profiles_->Complete(result.report);
  profiles_->PrintTable(report);
  profiles_->WriteJson(report);
  profiles_->Close();
}

std::optional<double> Job::RunIteration() {
  if (!is_trained_) {
    if (trainer_->present_steps() == 0) BeginIteration();
    const IterationResult result = RunPass(trainer_->BeginTraining(data_, iteration_));
    is_trained_ = true;
    result.Log();
    // A run may resume after the last step.
    if (profiles_ && result.report.frames > 0) {
      waiting_ = {profiles_->Complete(result.report)};
      if (parallel_->has_own_data())
        waiting_.front().facts.block_steps = parallel_->StepsBetweenSyncs(/*is_training=*/true);
    }
  }
  std::optional<double> cv_loss;
  if (options_.schedule.has_cv()) cv_loss = ValidationLoss();
  if (!waiting_.empty()) ReportIteration(cv_loss);
  return cv_loss;
}

void Job::ReportIteration(std::optional<double> cv_loss) {
  Report report = std::move(std::exchange(waiting_, {}).front());
  report.cv_loss = cv_loss;
  report.best = best_;
  KeepIfBest(report, best_);
  LogBriefly(fmt::format("Iteration {}: loss {:.4f} on train{}; {} frames/s\n", iteration_,
                         report.loss.value_or(0),
                         cv_loss ? fmt::format(", {:.4f} on dev", *cv_loss) : "",
                         Grouped(std::llround(report.frames / report.profile.wall_s))));
  last_table_ = profiles_->TableOf(report);
  LogText(last_table_);
  profiles_->WriteJson(report);
  if (checkpoints_ && device_.profile_mode() != ProfileMode::kOff)
    reports_.push_back(std::move(report));
}

void Job::NextIteration() {
  ++iteration_;
  is_trained_ = false;
  waiting_.clear();
}

double Job::ValidationLoss() {
  Log("Validating");
  const IterationResult result = RunPass(trainer_->BeginValidation(options_.schedule.cv));
  result.Log();
  return result.report.loss.value_or(0);
}

bool Job::RemeasureStatistics() {
  std::vector<BatchNormComponent*> norms;
  for (const auto& component : nnet().components()) {
    auto* norm = dynamic_cast<BatchNormComponent*>(component.get());
    if (norm != nullptr && !norm->is_frozen()) norms.push_back(norm);
  }
  if (norms.empty()) return false;
  std::ranges::for_each(norms, &BatchNormComponent::StartMeasuring);
  trainer_->ForgetRecordings();
  RunEpoch(*trainer_->BeginSample(/*takes_all=*/true)->epoch);
  std::ranges::for_each(norms, &BatchNormComponent::StopMeasuring);
  trainer_->ForgetRecordings();
  return true;
}

double Job::SampleLoss() { return RunEpoch(*trainer_->BeginSample()->epoch).loss.value_or(0); }

IterationResult Job::RunPass(std::unique_ptr<Trainer::DataPass> pass) {
  Report report = RunEpoch(*pass->epoch);
  return trainer_->End(std::move(pass), std::move(report));
}

Report Job::RunEpoch(Epoch& epoch) {
  const auto confirm_last_good = [&, earlier = trainer_->earlier_steps()] {
    if (const std::optional<int64_t> steady = epoch.steady_steps())
      last_good_.Confirm(earlier + *steady);
  };
  const ScopeExit at_the_end(confirm_last_good);
  try {
    while (epoch.Advance()) {
      const PendingActions actions = epoch.Synchronise(WhatIsDue(epoch.is_training()));
      confirm_last_good();
      if (actions.checkpoint || actions.signal != 0) Save(actions.signal);
      if (actions.any() && parallel_->ranks().is_first()) last_good_.Take(steps());
    }
    return epoch.Finish();
  } catch (const InputFailure&) {
    if (checkpoints_ && steps() > 0 && parallel_->can_pause_anywhere()) {
      epoch.CatchUp();
      Save();
    }
    throw;
  } catch (const Divergence&) {
    if (epoch.is_training()) trainer_->AbandonTraining();
    throw;
  }
}

// A validation starts anew when a run resumes, so it only pauses to stop.
PendingActions Job::WhatIsDue(bool is_training) const {
  return {.checkpoint = is_training && checkpoints_ && checkpoints_->IsDue(),
          .copy = is_training && parallel_->ranks().is_first() && last_good_.IsDue(),
          .signal = StopSignal()};
}

void Job::ExchangeAll(const StateExchange& state) {
  state("iteration", iteration_);
  state("is-trained", is_trained_);
  state("is-finished", is_finished_);
  state.ForEach("reports", reports_, ExchangeReport);
  state.ForEach("waiting-reports", waiting_, ExchangeReport);
  Snapshot model = state.restores() ? Snapshot() : TakeSnapshot(nnet_);
  ExchangeSnapshot(state.Part("model"), model);
  if (state.restores()) Restore(model, nnet_);
  last_good_.Exchange(state.Part("last-good"));
  step_->Exchange(state.Part("step"));
  trainer_->Exchange(state.Part("trainer"));
  Exchange(state.Part("schedule"));
}

void Job::Save(int signal) {
  device_.PauseFor(kCheckpointRow, [&] {
    SavedState saved;
    const StateExchange state = StateExchange::SavingTo(saved);
    identity_.Exchange(state);
    ExchangeAll(state);
    checkpoints_->Save(std::move(saved), /*stops=*/signal != 0);
  });
  if (signal != 0) throw Stopped(signal);
}

bool Job::Continues(const Checkpointer::Checkpoint& earlier) {
  const StateExchange state = StateExchange::RestoringFrom(earlier.state);
  bool fits = false;
  try {
    bool is_finished = true;
    state("is-finished", is_finished);
    if ((!is_finished || identity_.Outlasts(state)) && identity_.RoundsAlike(state)) {
      identity_.Exchange(state);
      fits = trainer_->RequireSameData(state.Part("trainer"), data_, options_.schedule.cv);
    }
  } catch (const Error& error) {
    Log("{}: {}", earlier.name, error.what());
    if (identity_.Outlasts(state) && options_.schedule.kind() == ScheduleOptions::Kind::kCosine)
      LogBriefly(
          "Starting afresh: under a cosine, every rate depends on the number of iterations\n");
  }
  const auto [differs] = parallel_->Any(std::array{!fits});
  if (differs)
    Log("Starting afresh, since {} is not from an earlier point of this run", earlier.name);
  return !differs;
}

void Job::Resume() {
  const std::optional<Checkpointer::Checkpoint> checkpoint = checkpoints_->TakeNewest();
  if (!checkpoint || (!checkpoint->is_own && !Continues(*checkpoint))) return;
  const StateExchange state = StateExchange::RestoringFrom(checkpoint->state);
  InContext("can't resume from " + checkpoint->name, [&] {
    if (checkpoint->is_own) {
      identity_.Exchange(state);
      if (options_.checkpoints.requires_same_data)
        trainer_->RequireSameData(state.Part("trainer"), data_, options_.schedule.cv);
    }
    ExchangeAll(state);
  });
  if (is_finished_ && identity_.Outlasts(state)) {
    is_finished_ = false;
    Reopen();
  }
  const std::string news = fmt::format(
      "Resuming from {}: {}", checkpoint->name,
      is_finished_ ? "training has ended"
      : is_trained_
          ? fmt::format("iteration {} is trained", iteration_)
          : fmt::format("iteration {}, step {}", iteration_, trainer_->present_steps() + 1));
  Log("{}", news);
  LogBriefly(news + '\n');
  for (const Report& report : reports_) {
    profiles_->WriteJson(report);
    KeepIfBest(report, best_);
  }
  last_good_.Take(steps());
}

void Job::WriteModel(const std::string& wxfilename) const {
  const int subsampling = options_.augmentation.frame_subsampling_factor;
  if (options_.records_input) {
    WriteModelFile(wxfilename, options_.binary, nnet_.network(), transform_.components(),
                   subsampling);
    return;
  }
  const int own = Timing(nnet_.components(), nnet_.network().wiring()).subsampling();
  if (subsampling > own || (options_.feature_transform == "auto" && !transform_.empty())) {
    Warn(
        "{} writes a plain Kaldi model, which no longer records its transform and subsampling; "
        "nnet-train keeps them",
        ProgramName());
  }
  WriteModelFile(wxfilename, options_.binary, nnet_.network());
}

std::string Job::KeepLastGoodModel(const std::string& wxfilename) {
  if (!parallel_->ranks().is_first()) return "Rank 0 keeps the last good model";
  const std::optional<LastGoodModel::Copy>& good = last_good_.good();
  if (!good) return "No model later than the first is known to be good";
  if (!IsPlainFile(wxfilename)) return "With a file for the output, the last good model is kept";
  Restore(good->values, nnet_);
  const std::string name = wxfilename + ".last-good";
  try {
    WriteModel(name);
  } catch (const Error& error) {
    return fmt::format("The last good model is lost: {}", error.what());
  }
  return fmt::format("The last good model, from after {} steps in all, is in {}", good->steps,
                     name);
}

}  // namespace doppio

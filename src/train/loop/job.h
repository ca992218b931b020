// What all trainers do around their iterations: reports, checkpoints, and writing the model.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "train/checkpoint/checkpointer.h"
#include "train/checkpoint/last-good-model.h"
#include "train/checkpoint/run-identity.h"
#include "train/loop/trainer.h"

namespace doppio {

/// A subclass makes a Step and says which iterations there are. A run may resume anywhere, so all
/// that the subclass remembers must be in its Exchange().
class Job {
 public:
  virtual ~Job() = default;

  /// Trains, from a checkpoint if there is one, and writes the model.
  void Train(const std::string& wxfilename);
  /// Only scores the model.
  void Validate();

 protected:
  /// `ranks` must outlive this. `checkpoints` may be null.
  Job(Ranks& ranks, const TrainerOptions& options, const IterationLimit& limit, DataSet data,
      Nnet nnet, std::unique_ptr<Checkpointer> checkpoints);

  /// To be called by the subclass's constructor. `step` must last as long as the job.
  void Use(Step& step);

  virtual void RunIterations() = 0;
  /// Takes back what RunIterations() did after the last iteration, because more are to come.
  virtual void Reopen() {}
  /// Comes before the first step of each iteration.
  virtual void BeginIteration() = 0;
  virtual void Exchange(const StateExchange& state) = 0;

  /// Does what is left of iteration(), and returns its validation loss if there is a held-out set.
  std::optional<double> RunIteration();
  void NextIteration();
  double ValidationLoss();
  /// On a sample of the training data.
  double SampleLoss();
  /// Gives the batch norms that learn the statistics of that sample. Returns whether there are any.
  bool RemeasureStatistics();

  int iteration() const { return iteration_; }
  const TrainerOptions& options() const { return options_; }
  Nnet& nnet() { return nnet_; }
  Device& device() { return device_; }
  PlanOptions plan_options() const {
    return {.fuse = options_.fuse,
            .subsampling = options_.augmentation.frame_subsampling_factor,
            .seed = seed_};
  }
  DataParallel& parallel() { return *parallel_; }
  Trainer& trainer() { return *trainer_; }

 private:
  /// The training loop.
  Report RunEpoch(Epoch& epoch);
  IterationResult RunPass(std::unique_ptr<Trainer::DataPass> pass);
  PendingActions WhatIsDue(bool is_training) const;
  int64_t steps() const { return trainer_->earlier_steps() + trainer_->present_steps(); }

  void ReportIteration(std::optional<double> cv_loss);
  void ExchangeAll(const StateExchange& state);
  /// Throws Stopped for a `signal`.
  void Save(int signal = 0);
  void Resume();
  /// Whether --continue-from has an earlier point of this run.
  bool Continues(const Checkpointer::Checkpoint& earlier);
  /// Returns a sentence about it.
  std::string KeepLastGoodModel(const std::string& wxfilename);
  void WriteModel(const std::string& wxfilename) const;

  TrainerOptions options_;
  DataSet data_;
  Nnet nnet_;
  Nnet transform_;
  Device device_;
  std::unique_ptr<ProfileOutput> profiles_;  // on the first rank
  RunIdentity identity_;
  std::unique_ptr<DataParallel> parallel_;
  int seed_;
  Step* step_ = nullptr;
  std::unique_ptr<Trainer> trainer_;
  LastGoodModel last_good_;
  std::unique_ptr<Checkpointer> checkpoints_;  // only with a folder for them

  int iteration_ = 1;
  bool is_trained_ = false;  // only the iteration's validation is left
  bool is_finished_ = false;
  std::vector<Report> reports_;  // of the iterations so far, for --profile-json
  std::vector<Report> waiting_;  // that of this one, until it has its validation loss
  std::optional<IterationLosses> best_;
  std::string last_table_;
};

}  // namespace doppio

// Passes of a model over data sets, and what lasts from one to the next.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "train/data/utterance-sample.h"
#include "train/loop/epoch.h"
#include "train/trainer-options.h"

namespace doppio {

struct IterationResult {
  std::string summary;  // of what became of the utterances
  std::string losses;   // as Kaldi's scripts parse them
  Report report;        // with the loss

  void Log() const;
};

class Trainer {
 public:
  /// An Epoch with its reader. The caller runs the epoch.
  struct DataPass {
    std::string targets;  // the names of its tables
    std::string features;
    int iteration = 1;
    int64_t first_step = 1;
    PassPosition own_position;  // training has the trainer's, which checkpoints hold

    // Each needs those before it.
    std::unique_ptr<UtteranceReader> reader;  // one of these two
    std::unique_ptr<UtteranceSource> sample;
    std::unique_ptr<BatchSource> batches;
    std::unique_ptr<GroupPrefetcher> groups;
    std::unique_ptr<Epoch> epoch;
  };

  /// `step` runs `nnet`. Moves the transform to the device. All arguments must outlive this.
  Trainer(Device& device, Step& step, const Nnet& nnet, const Nnet& transform,
          const TrainerOptions& options, int seed, DataParallel& parallel);

  /// `iteration` counts from 1, and gives each pass another order of frames. A pass that was
  /// restored goes on where it was.
  std::unique_ptr<DataPass> BeginTraining(const DataSet& data, int iteration);
  std::unique_ptr<DataPass> BeginValidation(const DataSet& data);
  /// Ends either of those, with the report of its epoch.
  IterationResult End(std::unique_ptr<DataPass> pass, Report report);
  /// In place of that, after training has diverged.
  void AbandonTraining();
  /// Scores a sample of the training data, if any have been read. It needs no End().
  std::unique_ptr<DataPass> BeginSample(bool takes_all = false);
  /// For when a component will run other ops than it did.
  void ForgetRecordings() { runner_.ForgetRecordings(); }

  /// Those of the passes of training that were finished, of the last one, and of the present one.
  int64_t earlier_steps() const { return earlier_steps_; }
  int64_t last_steps() const { return last_steps_; }
  int64_t present_steps() const { return position_.steps; }

  void Exchange(const StateExchange& state);
  /// Reads the sets that the saved trainer had read whole, and throws if they have changed.
  /// Returns whether the training set was among them.
  bool RequireSameData(const StateExchange& saved, const DataSet& training,
                       const DataSet& validation);

 private:
  std::unique_ptr<DataPass> Begin(const DataSet& data, int iteration, bool is_training);
  void StartEpoch(DataPass& pass, UtteranceSource& utterances, std::string title, uint64_t seed,
                  bool is_training);
  void SampleFrom(UtteranceReader& reader);

  Device& device_;
  Step& step_;
  const TrainerOptions& options_;
  int seed_;
  DataParallel& parallel_;
  BatchingOptions batching_;
  DataLimits limits_;
  FeatureCache cache_;
  FramePool pool_;
  StepRunner runner_;
  LossMonitor monitor_;
  std::vector<BatchGroup> ring_;
  std::map<std::string, int64_t> frames_in_;  // of each table of features that was read before

  PassPosition position_;  // in training
  int64_t earlier_steps_ = 0;
  int64_t last_steps_ = 0;
  DataDigest training_data_;  // both are empty until a pass has ended
  DataDigest validation_data_;
  UtteranceSample sample_;
};

}  // namespace doppio

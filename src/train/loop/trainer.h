// Passes of a model over data sets, and what lasts from one to the next.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "train/loop/epoch.h"
#include "train/trainer-options.h"
#include "train/data/utterance-sample.h"

namespace doppio {

struct IterationResult {
  std::string summary;  // of what became of the utterances
  std::string losses;   // as Kaldi's scripts parse them
  Report report;        // with the loss

  void Log() const;
};

class Trainer {
 public:
  /// `step` runs `nnet`. Moves the transform to the device. All arguments must outlive this.
  Trainer(Device& device, Step& step, const Nnet& nnet, const Nnet& transform,
          const TrainerOptions& options, int seed, Supervisor& supervisor, Team& team);

  /// `iteration` counts from 1, and gives each pass another order of frames. A pass that was
  /// restored goes on where it was.
  IterationResult Train(const DataSet& data, int iteration);
  IterationResult Validate(const DataSet& data);
  /// The model's loss on a sample of the training data, if any have been read.
  std::optional<double> ScoreSample();

  /// Those of the passes of training that were finished, of the last one, and of the present one.
  int64_t earlier_steps() const { return earlier_steps_; }
  int64_t last_steps() const { return last_steps_; }
  int64_t present_steps() const { return place_.steps; }

  void Exchange(const StateExchange& state);
  /// Reads the sets that the saved trainer had read whole, and throws if they have changed.
  /// Returns whether the training set was among them.
  bool RequireSameData(const StateExchange& saved, const DataSet& training,
                       const DataSet& validation);

 private:
  /// Of all ranks.
  UtteranceTally TallyOf(const UtteranceReader& reader);
  IterationResult Run(const DataSet& data, int iteration, bool is_training, Progress& place);
  struct PassOptions {
    std::string title;
    uint64_t seed = 0;
    bool is_training = false;
    int64_t frames = 0;  // that it will have, if that is known
  };
  Report RunPass(UtteranceSource& utterances, const PassOptions& pass, Progress& place);
  void SampleFrom(UtteranceReader& reader);

  Device& device_;
  Step& step_;
  const TrainerOptions& options_;
  int seed_;
  Supervisor& supervisor_;
  Team& team_;
  BatchingOptions batching_;
  DataLimits limits_;
  FramePool pool_;
  StepRunner runner_;
  LossMonitor monitor_;
  std::vector<BatchGroup> ring_;
  std::map<std::string, int64_t> frames_in_;  // of each table of features that was read before

  Progress place_;  // in training
  int64_t earlier_steps_ = 0;
  int64_t last_steps_ = 0;
  DataDigest training_data_;  // both are empty until a pass has ended
  DataDigest validation_data_;
  UtteranceSample sample_;
};

}  // namespace doppio

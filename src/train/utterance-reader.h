// Joins features with their targets and weights, checks them, and counts what is left out.
#pragma once

#include <array>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "base/command-line.h"
#include "io/table-reader.h"
#include "io/targets.h"
#include "nnet/feature-transform.h"
#include "train/utterance-tally.h"

namespace doppio {

/// Two rspecifiers.
struct DataSet {
  std::string features;
  std::string targets;
};

struct ReaderOptions {
  std::string frame_weights;  // an rspecifier
  std::string utt_weights;    // an rspecifier
  int length_tolerance = 5;
  int max_frames = 360000;
  float max_skipped = 0.1F;

  void Register(CommandLine& command_line);
};

/// What the model and its loss can take.
struct DataLimits {
  FeatureCheck check_features;
  int classes;
  bool targets_are_probabilities;
};

/// The first `frames` rows of the features, the targets and the weights count.
struct Utterance {
  int frames = 0;
  Matrix features;
  Posterior targets;  // ids are in range, and distinct within a frame
  Vector weights;
};

class UtteranceReader {
 public:
  UtteranceReader(const DataSet& data, const ReaderOptions& options, const DataLimits& limits);

  /// The next usable utterance. At the end, closes the tables and throws if too many were not.
  std::optional<Utterance> Next();

  /// The share of the features read so far, if that can be known.
  std::optional<double> Progress() const { return features_.Progress(); }
  const UtteranceTally& tally() const { return tally_; }

  /// Makes a Next() that waits for a pipe throw. Any thread may call this.
  void Cancel();

 private:
  struct Entry {
    std::string key;
    Matrix features;
    std::optional<Targets> targets;
  };

  std::optional<Entry> NextEntry();
  std::optional<Utterance> Join(Entry entry);
  std::optional<Vector> ReadWeights(const std::string& key, int frames);
  void Finish();

  ReaderOptions options_;
  DataLimits limits_;
  SequentialReader<Matrix> features_;
  RandomAccessReader<Targets> targets_;
  std::optional<RandomAccessReader<Vector>> frame_weights_;
  std::optional<RandomAccessReader<float>> utt_weights_;

  Targets::Form form_ = Targets::Form::kEither;  // of the last entry that showed it
  std::deque<Entry> read_ahead_;
  bool features_ended_ = false;
  bool is_finished_ = false;
  UtteranceTally tally_;
};

}  // namespace doppio

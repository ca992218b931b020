// Joins features with their targets and weights, checks them, and counts what is left out.
#pragma once

#include <algorithm>
#include <deque>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "fst/lattice-file.h"
#include "io/table-reader.h"
#include "io/targets.h"
#include "train/data/data-digest.h"
#include "train/data/data-set.h"
#include "train/data/feature-stream.h"
#include "train/data/read-ahead.h"

namespace doppio {

/// Which frames of an utterance the model gets.
struct Sampling {
  int factor = 1;          // one in so many,
  bool is_random = false;  // from a random one of the first few on
  uint64_t seed = 0;
  DataShare share;       // of the utterances. With others' missing, the caller must check the tally
  bool digests = false;  // whether its digest has more than the keys, which takes time
};

struct Utterance {
  int frames = 0;  // that the model gets
  int rows = 0;    // of the features, targets and weights; any more don't count
  int first_row = 0;
  int row_step = 1;
  std::shared_ptr<const Matrix> features;
  Posterior targets;               // ids are in range, and distinct within a frame
  std::vector<EntryRange> ranges;  // see PackedTargets
  Vector weights;
  uint64_t random = 0;             // differs between utterances and between iterations
  std::optional<double> progress;  // the share of the features up to here, if that is known
  DataDigest digest;               // of the data up to here

  int RowOf(int frame) const { return std::min(first_row + frame * row_step, rows - 1); }
};

class UtteranceSource {
 public:
  virtual ~UtteranceSource() = default;

  /// Nothing at the end.
  virtual std::optional<Utterance> Next() = 0;
  /// Those of the last utterance from Next().
  virtual std::optional<double> Progress() const { return std::nullopt; }
  virtual DataDigest digest() const { return {}; }
  /// Makes a Next() that waits for a pipe throw. Any thread may call this.
  virtual void Cancel() {}
};

/// Other threads work ahead: some read and check the features, and one joins them with the rest.
class UtteranceReader final : public UtteranceSource {
 public:
  UtteranceReader(const DataSet& data, const ReaderOptions& options, const DataLimits& limits,
                  int threads = 1, const Sampling& sampling = {}, FeatureCache* cache = nullptr);
  ~UtteranceReader() override { Cancel(); }

  /// The next usable utterance. At the end, closes the tables and throws if too many were not.
  std::optional<Utterance> Next() override;
  std::optional<double> Progress() const override { return progress_; }
  DataDigest digest() const override { return digest_; }
  void Cancel() override;

  /// tally() and order() are valid only once Next() has given nothing.
  const UtteranceTally& tally() const { return tally_; }
  uint64_t order() const { return features_.order(); }

  /// Throws if too many were skipped.
  void Check(const UtteranceTally& tally) const;

  /// Shows `watcher` each utterance that Next() returns from now on.
  void ShowEachTo(std::function<void(const Utterance&)> watcher) { watcher_ = std::move(watcher); }

 private:
  struct Entry : FeatureStream::Entry {
    std::optional<Targets> targets;
  };

  std::optional<Utterance> ReadUtterance();
  std::optional<Entry> NextEntry();
  std::optional<Targets> ReadTargets(const FeatureStream::Entry& features);
  std::optional<Utterance> Join(Entry entry);
  /// If there are lattices, joins the alignment with its own. Returns what prevents that, if any.
  std::string AddLattice(const std::string& key, Posterior& alignment);
  std::optional<Vector> ReadWeights(const std::string& key, int frames);
  void Finish();

  ReaderOptions options_;
  DataLimits limits_;
  Sampling sampling_;
  std::mt19937_64 random_;
  FeatureStream features_;
  std::string targets_name_ = "no targets";
  std::optional<RandomAccessReader<Targets>> targets_;  // without, every frame has an empty one
  std::optional<RandomAccessReader<Vector>> frame_weights_;
  std::optional<RandomAccessReader<float>> utt_weights_;
  std::optional<RandomAccessReader<Lattice>> lattices_;

  Targets::Form form_ = Targets::Form::kEither;  // of the last entry that showed it
  std::deque<Entry> waiting_;
  bool features_ended_ = false;
  UtteranceTally tally_;
  DataDigest digest_ahead_;

  std::optional<double> progress_;  // these three belong to the thread that calls Next()
  std::function<void(const Utterance&)> watcher_;
  DataDigest digest_;

  // Last, so that its thread ends before the rest goes.
  std::unique_ptr<ReadAhead<Utterance>> utterances_;
};

}  // namespace doppio

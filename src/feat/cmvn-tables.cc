#include "feat/cmvn-tables.h"

#include <utility>
#include <vector>

#include "base/error.h"
#include "base/log.h"
#include "feat/feature-tally.h"
#include "io/specifier.h"
#include "io/table-writer.h"

namespace doppio {
namespace {

/// Adds utterances to statistics, with their frames' weights if there is a table of them.
class Accumulator {
 public:
  explicit Accumulator(std::string_view weights_rspecifier) {
    if (!weights_rspecifier.empty()) weights_.emplace(weights_rspecifier);
  }

  /// Statistics that have no columns yet take their width from `features`.
  void Add(const std::string& utterance, ConstMatrixView features, DoubleMatrix& stats) {
    if (features.empty()) return;
    if (stats.cols() == 1) stats = EmptyCmvnStats(features.cols());
    AccumulateCmvnStats(features, WeightsOf(utterance, features.rows()), stats);
  }

  void Close() {
    if (weights_) weights_->Close();
  }

 private:
  ConstVectorView WeightsOf(const std::string& utterance, int frames) {
    if (!weights_) return {};
    const Vector* weights = weights_->Find(utterance);
    if (weights == nullptr) Fail("{} has no weights for it", weights_->name());
    Require(std::ssize(*weights) == frames, "it has {} frames but {} weights in {}", frames,
            weights->size(), weights_->name());
    if (const auto bad = FindNonFinite(AsRow(ConstVectorView(*weights)))) {
      Fail("the weight of frame {} in {} is {}", bad->col, weights_->name(), (*weights)[bad->col]);
    }
    return *weights;
  }

  std::optional<RandomAccessReader<Vector>> weights_;
};

}  // namespace

void WriteUtteranceCmvnStats(const CmvnSources& sources, std::string_view wspecifier) {
  Accumulator accumulator(sources.weights);
  TableWriter<DoubleMatrix> writer(wspecifier);
  const FeatureTally tally =
      ForEachUtterance(sources.features, [&](const std::string& key, const Matrix& features) {
        DoubleMatrix stats = EmptyCmvnStats(0);
        accumulator.Add(key, features, stats);
        writer.Write(key, stats);
      });
  accumulator.Close();
  writer.Close();
  Log("Wrote statistics for each of {}", tally.Summary());
}

void WriteSpeakerCmvnStats(const CmvnSources& sources, std::string_view spk2utt_rspecifier,
                           std::string_view wspecifier) {
  SequentialReader<std::vector<std::string>> spk2utt(spk2utt_rspecifier);
  RandomAccessReader<Matrix> reader(sources.features);
  Accumulator accumulator(sources.weights);
  TableWriter<DoubleMatrix> writer(wspecifier);
  FeatureTally tally;
  int64_t speakers = 0;
  for (const auto& [speaker, utterances] : spk2utt) {
    Require(!utterances.empty(), "{}: speaker {} has no utterances", spk2utt.name(), speaker);
    DoubleMatrix stats = EmptyCmvnStats(0);
    for (const std::string& key : utterances) {
      const Matrix* features = reader.Find(key);
      if (features == nullptr) {
        Fail("{} has no features for utterance {}, which {} lists for speaker {}", reader.name(),
             key, spk2utt.name(), speaker);
      }
      InContext(UtterancePlace(reader.name(), key), [&] {
        tally.Add(key, *features);
        accumulator.Add(key, *features, stats);
      });
    }
    writer.Write(speaker, stats);
    ++speakers;
  }
  tally.RequireAny(spk2utt.name());
  reader.Close();
  accumulator.Close();
  writer.Close();
  Log("Wrote statistics for {} speaker{} from {}", speakers, speakers == 1 ? "" : "s",
      tally.Summary());
}

void WriteGlobalCmvnStats(const CmvnSources& sources, std::string_view wxfilename, bool binary) {
  CheckWritable(wxfilename);
  Accumulator accumulator(sources.weights);
  DoubleMatrix stats = EmptyCmvnStats(0);
  const FeatureTally tally =
      ForEachUtterance(sources.features, [&](const std::string& key, const Matrix& features) {
        accumulator.Add(key, features, stats);
      });
  accumulator.Close();
  Require(stats.cols() > 1, "no utterance in {} has any frames", sources.features);
  WriteObject(wxfilename, stats, binary);
  Log("Wrote global statistics from {}", tally.Summary());
}

CmvnNormalizer::CmvnNormalizer(std::string_view stats, std::string_view utt2spk_rspecifier,
                               CmvnOptions options)
    : options_(std::move(options)), name_(stats), speakers_(utt2spk_rspecifier) {
  if (IsTableSpecifier(stats)) {
    name_ = table_.emplace(stats).name();
    return;
  }
  Require(!speakers_.has_table(),
          "--utt2spk needs a table of statistics, but {} names a file; is ark: or scp: missing?",
          stats);
  const auto global = ReadObject<DoubleMatrix>(stats);
  InContext(name_, [&] { transforms_.try_emplace("", global, options_); });
}

void CmvnNormalizer::Apply(const std::string& utterance, MatrixView features) {
  if (features.empty()) return;
  const std::string key = table_ ? speakers_.SpeakerOf(utterance) : "";
  const std::string place = table_ ? fmt::format("{}, key {}", name_, key) : name_;
  if (table_ && !transforms_.contains(key)) {
    if (!speakers_.has_table()) transforms_.clear();  // an utterance's own serves only once
    const std::optional<DoubleMatrix> stats = table_->Take(key);
    if (!stats) speakers_.FailMissing(name_, "statistics", key);
    InContext(place, [&] { transforms_.try_emplace(key, *stats, options_); });
  }
  InContext(place, [&] { transforms_.at(key).Apply(features); });
}

void CmvnNormalizer::Close() {
  speakers_.Close();
  if (table_) table_->Close();
}

}  // namespace doppio

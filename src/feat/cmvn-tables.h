// Gathering CMVN statistics from tables of features, and applying them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "feat/cmvn.h"
#include "feat/speaker-map.h"
#include "io/table-reader.h"

namespace doppio {

struct CmvnSources {
  std::string features;  // rspecifier
  std::string weights;   // rspecifier of a vector for each utterance; empty for all ones
};

// Each of these three logs a summary. An utterance without features or weights is an error.
void WriteUtteranceCmvnStats(const CmvnSources& sources, std::string_view wspecifier);
void WriteSpeakerCmvnStats(const CmvnSources& sources, std::string_view spk2utt_rspecifier,
                           std::string_view wspecifier);
void WriteGlobalCmvnStats(const CmvnSources& sources, std::string_view wxfilename, bool binary);

/// Normalises utterances with their own, their speaker's or global statistics.
class CmvnNormalizer {
 public:
  /// `stats` is a table, by speaker if `utt2spk_rspecifier` is not empty, or a file of one matrix.
  CmvnNormalizer(std::string_view stats, std::string_view utt2spk_rspecifier, CmvnOptions options);

  /// Works in place, and may be called once for each utterance.
  void Apply(const std::string& utterance, MatrixView features);

  /// Checks the rest of the tables, and their pipes.
  void Close();

 private:
  CmvnOptions options_;
  std::string name_;  // of the statistics, for messages
  SpeakerMap speakers_;
  std::optional<RandomAccessReader<DoubleMatrix>> table_;
  // By speaker, since lists for training are shuffled. Global statistics have the empty key.
  std::unordered_map<std::string, CmvnTransform> transforms_;
};

}  // namespace doppio

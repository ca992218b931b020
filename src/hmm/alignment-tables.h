// What the programs that align have in common: their options, transcripts and output.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hmm/graph-builder.h"
#include "hmm/transcripts.h"
#include "io/table-reader.h"
#include "io/table-writer.h"

namespace doppio {

struct AlignmentOptions {
  GraphOptions graph;
  float max_skipped = 0.1;

  void Register(CommandLine& command_line);
};

/// Also counts the utterances that could not be aligned.
class AlignmentTables {
 public:
  AlignmentTables(std::string_view text_rspecifier, std::string_view alignments_wspecifier,
                  const AlignmentOptions& options);

  /// Throws if there is none.
  std::vector<std::string> TakeTranscript(const std::string& key);

  /// Without an alignment, warns that the utterance is skipped.
  void Write(const std::string& key, const std::optional<std::vector<int>>& alignment);

  /// Throws if too many were skipped. Otherwise makes the output appear, and logs the counts.
  void Close();

 private:
  RandomAccessReader<Transcript> transcripts_;
  TableWriter<std::vector<int>> alignments_;
  float max_skipped_;
  int64_t utterances_ = 0;
  int64_t skipped_ = 0;
  int64_t frames_ = 0;
};

}  // namespace doppio

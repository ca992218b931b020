// Alignments: the pdf of each frame, given what was said.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hmm/beam-search.h"
#include "hmm/graph-builder.h"
#include "io/table-reader.h"
#include "io/table-writer.h"

namespace doppio {

using Transcript = std::span<const std::string>;

/// The best path for the transcript. If the beam loses all, the search is repeated without one; so
/// an incomplete path means too few frames for the words' states.
Path ForceAlign(const GraphBuilder& builder, Transcript transcript, ConstMatrixView scores,
                const SearchOptions& options);

/// For a flat start: shares the frames evenly among the states of each word's first pronunciation,
/// and of an optional silence at each end if there is room. Nothing if they are too few.
std::optional<std::vector<int>> AlignEvenly(const GraphBuilder& builder, Transcript transcript,
                                            int frames);

/// The pdfs of a path through one of our graphs.
std::vector<int> PdfsOf(const Path& path);

struct AlignmentOptions {
  GraphOptions graph;
  float max_skipped = 0.1;

  void Register(CommandLine& command_line);
};

/// The tables of a program that aligns, and its count of utterances that could not be.
class AlignmentTables {
 public:
  AlignmentTables(std::string_view text_rspecifier, std::string_view alignments_wspecifier,
                  const AlignmentOptions& options);

  /// Throws if there is none.
  std::vector<std::string> TakeTranscript(const std::string& key);

  /// Without an alignment, warns that the utterance is too short.
  void Write(const std::string& key, const std::optional<std::vector<int>>& alignment);

  /// Throws if too many were skipped. Otherwise makes the output appear, and logs the counts.
  void Close();

 private:
  RandomAccessReader<std::vector<std::string>> transcripts_;
  TableWriter<std::vector<int>> alignments_;
  float max_skipped_;
  int64_t utterances_ = 0;
  int64_t skipped_ = 0;
  int64_t frames_ = 0;
};

}  // namespace doppio

#include "hmm/alignment-tables.h"

#include <utility>

#include "base/error.h"
#include "base/log.h"

namespace doppio {

void AlignmentOptions::Register(CommandLine& command_line) {
  graph.Register(command_line);
  command_line.Add("max-skipped", &max_skipped,
                   "Fail if more than this share of the utterances can't be aligned");
}

AlignmentTables::AlignmentTables(std::string_view text_rspecifier,
                                 std::string_view alignments_wspecifier,
                                 const AlignmentOptions& options)
    : transcripts_(text_rspecifier),
      alignments_(alignments_wspecifier),
      max_skipped_(options.max_skipped) {
  Require(max_skipped_ >= 0 && max_skipped_ <= 1, "--max-skipped must be from 0 to 1");
}

std::vector<std::string> AlignmentTables::TakeTranscript(const std::string& key) {
  std::optional<Transcript> transcript = transcripts_.Take(key);
  if (!transcript) Fail("{} has no transcript for it", transcripts_.name());
  return std::move(transcript->words);
}

void AlignmentTables::Write(const std::string& key,
                            const std::optional<std::vector<int>>& alignment) {
  ++utterances_;
  if (alignment) {
    alignments_.Write(key, *alignment);
    frames_ += std::ssize(*alignment);
  } else {
    ++skipped_;
    Warn("Skipped {}: its frames are too few for its transcript, or minutes of them don't fit it",
         key);
  }
}

void AlignmentTables::Close() {
  Require(utterances_ > 0, "there are no utterances to align");
  Require(skipped_ <= max_skipped_ * utterances_,
          "{} of {} utterances can't be aligned, and --max-skipped is {}; are these their "
          "transcripts?",
          skipped_, utterances_, max_skipped_);
  transcripts_.Close();
  alignments_.Close();
  Log("Aligned {} utterances, {} frames; skipped {}", utterances_ - skipped_, frames_, skipped_);
}

}  // namespace doppio

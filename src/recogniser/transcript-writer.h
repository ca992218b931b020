// Writes segments as they come, in each of transcribe-audio's formats.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "io/output.h"
#include "recogniser/audio-sources.h"
#include "recogniser/existing-outputs.h"
#include "recogniser/recogniser.h"

namespace doppio {

struct TranscriptOptions {
  std::string format = "text";
  std::string output_dir;
  ExistingOutputs existing;

  void Register(CommandLine& command_line);
};

class TranscriptWriter {
 public:
  /// Throws if the format can't hold these recordings.
  TranscriptWriter(const TranscriptOptions& options, std::span<const AudioSource> sources);

  /// The recordings to transcribe: all but those that --skip-existing passes over.
  std::span<const AudioSource> pending() const { return pending_; }

  bool shows_confidences() const { return format_ == Format::kCtm || shows_alternatives(); }
  bool shows_alternatives() const { return format_ == Format::kJson; }

  /// Each recording takes Begin(), any number of Write(), and End() or Abandon(). The source must
  /// last until then.
  void Begin(const AudioSource& source);
  void Write(const Segment& segment);
  void End();
  /// Reports the error. What has gone to standard output stays there, and so do the words of live
  /// audio, which can't be read again.
  void Abandon(std::string_view error);

  int failures() const { return failures_; }

 private:
  enum class Format { kText, kTable, kCtm, kJson, kSrt, kVtt };

  std::string FileFor(const AudioSource& source) const;

  Format format_;
  std::string folder_;
  std::vector<AudioSource> pending_;
  const AudioSource* source_ = nullptr;
  std::unique_ptr<Output> output_;
  std::string table_line_;
  int cues_ = 0;
  bool has_words_ = false;
  int failures_ = 0;
};

}  // namespace doppio

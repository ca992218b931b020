// Words with their times, as lines of `utterance 1 start duration word` in seconds.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/command-line.h"
#include "base/error.h"
#include "decoder/beam-search.h"
#include "decoder/timed-word.h"
#include "fst/symbol-file.h"
#include "io/output.h"

namespace doppio {

struct CtmOptions {
  std::string ctm;           // a wxfilename, or nothing
  float frame_shift = 0.01;  // seconds

  void Register(CommandLine& command_line) {
    command_line.Add("ctm", &ctm, "File for the words with their times");
    command_line.Add("frame-shift", &frame_shift, "Seconds from frame to frame, for --ctm");
  }
};

/// Does nothing without --ctm.
class CtmWriter {
 public:
  explicit CtmWriter(const CtmOptions& options) : frame_shift_(options.frame_shift) {
    Require(frame_shift_ > 0, "--frame-shift must be positive");
    if (!options.ctm.empty()) output_.emplace(options.ctm);
  }

  /// The path is of a graph that marks ends.
  void Write(std::string_view key, const Path& path, std::span<const std::string> words) {
    Write(key, TimedWordsOf(path), words);
  }

  /// Without `names`, it writes the words' numbers.
  void Write(std::string_view key, std::span<const TimedWord> words,
             std::span<const std::string> names) {
    if (!output_) return;
    for (const auto& [word, begin, end, confidence] : words) {
      output_->Write(fmt::format("{} 1 {:.3f} {:.3f} {}{}\n", key, begin * frame_shift_,
                                 (end - begin) * frame_shift_, NameOfWord(word, names),
                                 confidence ? fmt::format(" {:.3f}", *confidence) : ""));
    }
    if (output_->is_stream()) output_->Flush();
  }

  /// Finish() writes all that is left, and Close() makes the file appear.
  void Finish() {
    if (output_) output_->Finish();
  }
  void Close() {
    if (output_) output_->Close();
  }

 private:
  double frame_shift_;
  std::optional<Output> output_;
};

}  // namespace doppio

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "io/table-reader.h"

namespace doppio {

/// The meaning of --utt2spk: says under which key a table of warp factors or statistics holds an
/// utterance's entry.
class SpeakerMap {
 public:
  /// With an empty specifier, each utterance is its own speaker.
  explicit SpeakerMap(std::string_view utt2spk_rspecifier) {
    if (!utt2spk_rspecifier.empty()) utt2spk_.emplace(utt2spk_rspecifier);
  }

  bool has_table() const { return utt2spk_.has_value(); }

  std::string SpeakerOf(const std::string& utterance) {
    if (!utt2spk_) return utterance;
    const std::string* speaker = utt2spk_->Find(utterance);
    if (speaker == nullptr) Fail("{} names no speaker for it", utt2spk_->name());
    return *speaker;
  }

  /// Throws because `table` lacks the `what` of `speaker`.
  [[noreturn]] void FailMissing(std::string_view table, std::string_view what,
                                std::string_view speaker) const {
    if (utt2spk_) Fail("{} has no {} for its speaker {}", table, what, speaker);
    Fail("{} has no {} for it. If that table is by speaker, is --utt2spk missing?", table, what);
  }

  void Close() {
    if (utt2spk_) utt2spk_->Close();
  }

 private:
  std::optional<RandomAccessReader<std::string>> utt2spk_;
};

}  // namespace doppio

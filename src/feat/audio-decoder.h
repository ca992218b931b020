// Decodes audio with libsndfile, and makes sure that this gives the whole recording.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "feat/wave.h"

namespace doppio {

/// An audio file that can be read at any place, as libsndfile needs it.
struct AudioBytes {
  /// `bytes` must outlive the result.
  static AudioBytes InMemory(std::string_view bytes);

  int64_t size;
  /// Gives fewer than `count` only at the end.
  std::function<std::string(int64_t first, size_t count)> read;
};

class AudioDecoder {
 public:
  /// `may_guess_length` is for what a command wrote, whose header is not believed.
  AudioDecoder(AudioBytes bytes, bool may_guess_length);
  ~AudioDecoder();

  bool is_flac() const;

  /// The next samples: about `count` of each channel, and none at the end. Throws there if the file
  /// is cut short, or holds more than libsndfile reads.
  Wave Read(int64_t count = std::numeric_limits<int64_t>::max());

 private:
  class SoundFile;

  std::optional<int64_t> CountInHeader() const;
  void CheckEnd() const;

  AudioBytes bytes_;
  std::unique_ptr<SoundFile> file_;
  std::optional<int64_t> stated_;  // the header's count of samples, if it is to be believed
  int64_t found_ = 0;
};

}  // namespace doppio

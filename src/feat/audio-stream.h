// One channel of a recording of any length, piece by piece.
#pragma once

#include <optional>
#include <string>

#include "feat/audio-decoder.h"
#include "feat/audio-file.h"
#include "feat/channel-mixer.h"
#include "io/input.h"

namespace doppio {

struct AudioInput {
  static constexpr int kMixChannels = -1;

  std::string name;  // an rxfilename, unless it is a path
  bool is_path;
  int channel = kMixChannels;
};

/// A file, and WAV from a pipe, take the same memory at any length. Other audio from a pipe is held
/// whole, still compressed, since its decoder seeks.
class AudioStream {
 public:
  /// Reads the first piece. A command gets no standard input.
  explicit AudioStream(const AudioInput& audio, const std::atomic<bool>* cancelled = nullptr);

  int sample_rate() const { return piece_.sample_rate; }
  /// The next samples, of which a pipe gives those that have come. Nothing at the end.
  std::optional<Vector> Read();

 private:
  void ReadPiece();

  Input input_;
  int channel_;
  std::optional<WavPieces> wav_;
  std::string piped_bytes_;
  std::optional<AudioDecoder> decoder_;
  Wave piece_{};
  bool has_piece_ = false;
  ChannelMixer mixer_;
};

}  // namespace doppio

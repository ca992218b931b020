#include "feat/audio-stream.h"

#include <utility>

#include "base/error.h"
#include "io/whole-input.h"

namespace doppio {
namespace {

AudioBytes BytesOfFile(Input& input, int64_t size) {
  return {size, [&input, size](int64_t first, size_t count) {
            input.Seek(first);
            std::string bytes(std::min<size_t>(count, size - first), '\0');
            bytes.resize(input.ReadUpTo(bytes.data(), bytes.size()));
            return bytes;
          }};
}

}  // namespace

AudioStream::AudioStream(const AudioInput& audio, const std::atomic<bool>* cancelled)
    : input_(audio.name,
             InputOptions{.cancelled = cancelled, .lends_stdin = false, .is_path = audio.is_path}),
      channel_(audio.channel) {
  if (IsWav(input_)) {
    wav_.emplace(input_);
  } else if (const int64_t size = input_.size().value_or(0); size > 0 && input_.position() == 0) {
    decoder_.emplace(BytesOfFile(input_, size), /*may_guess_length=*/false);
  } else {
    piped_bytes_ = ReadAudioFile(input_);
    decoder_.emplace(AudioBytes::InMemory(piped_bytes_), /*may_guess_length=*/!input_.size());
  }
  ReadPiece();
  Require(channel_ < piece_.samples.rows(),
          "--channel is {} but the audio has {} channel(s), counted from 0", channel_,
          piece_.samples.rows());
}

void AudioStream::ReadPiece() {
  constexpr int kSamples = 1 << 15;
  if (decoder_) {
    piece_ = decoder_->Read(kSamples);
    has_piece_ = piece_.samples.cols() > 0;
  } else if (const std::optional<std::string> file = wav_ ? wav_->Next() : std::nullopt) {
    piece_ = AudioDecoder(AudioBytes::InMemory(*file), /*may_guess_length=*/false).Read();
    has_piece_ = true;
  }
}

std::optional<Vector> AudioStream::Read() {
  if (!has_piece_) ReadPiece();
  if (!std::exchange(has_piece_, false)) {
    if (input_.is_command()) ReadRest(input_);  // reaching the end checks the command's status
    return std::nullopt;
  }
  if (channel_ == AudioInput::kMixChannels && piece_.samples.rows() > 1)
    return mixer_.Mix(piece_.samples);
  const ConstVectorView samples = piece_.samples.Row(std::max(channel_, 0));
  return Vector(samples.begin(), samples.end());
}

}  // namespace doppio

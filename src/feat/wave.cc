#include "feat/wave.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>

#include "base/error.h"
#include "feat/audio-decoder.h"
#include "feat/audio-file.h"

namespace doppio {
namespace {

constexpr float kFullScale = 32768;  // libsndfile's is 1

Matrix SplitChannels(const Vector& interleaved, int channels) {
  const size_t length = interleaved.size() / channels;
  Require(length <= std::numeric_limits<int>::max(), "{} samples are too many for one recording",
          length);
  Matrix samples(channels, static_cast<int>(length));
  for (int c = 0; c < channels; ++c) {
    const VectorView channel = samples.Row(c);
    for (size_t i = 0; i < length; ++i) channel[i] = kFullScale * interleaved[i * channels + c];
  }
  return samples;
}

}  // namespace

Wave Codec<Wave>::Read(Input& input) {
  const bool is_in_archive = input.position() > 0;
  const std::string bytes = ReadAudioFile(input);
  const DecodedAudio audio = DecodeAudio(bytes, /*may_guess_length=*/input.is_command());
  // Entries after these would have been swallowed unseen.
  Require(
      !is_in_archive || bytes.starts_with("RIF") || audio.is_flac,
      "an archive can hold only WAV, and FLAC as its last entry; list other audio in an scp file");

  Wave wave{.sample_rate = audio.sample_rate,
            .samples = SplitChannels(audio.samples, audio.channels)};
  if (const auto bad = FindNonFinite(wave.samples)) {
    Fail("sample {} of channel {} is {}", bad->col, bad->row, wave.samples(bad->row, bad->col));
  }
  return wave;
}

void Codec<Wave>::Write(Output& output, const Wave& wave, bool /*binary*/) {
  constexpr int kHeaderBytes = 44;
  const int64_t frame_bytes = sizeof(int16_t) * wave.samples.rows();
  const int64_t data_bytes = frame_bytes * wave.samples.cols();
  Require(data_bytes + kHeaderBytes <= std::numeric_limits<uint32_t>::max(),
          "{} bytes are too many for a WAV file", data_bytes);
  std::string bytes;
  const auto put = [&](int64_t value, int size) {
    for (int i = 0; i < size; ++i) bytes += static_cast<char>(value >> (8 * i));
  };
  bytes += "RIFF";
  put(kHeaderBytes - 8 + data_bytes, 4);
  bytes += "WAVEfmt ";
  put(16, 4);  // the size of this chunk
  put(1, 2);   // PCM
  put(wave.samples.rows(), 2);
  put(wave.sample_rate, 4);
  put(wave.sample_rate * frame_bytes, 4);
  put(frame_bytes, 2);
  put(16, 2);  // bits
  bytes += "data";
  put(data_bytes, 4);
  for (int t = 0; t < wave.samples.cols(); ++t) {
    for (int c = 0; c < wave.samples.rows(); ++c)
      put(std::lrint(std::clamp(wave.samples(c, t), -kFullScale, kFullScale - 1)), 2);
  }
  output.Write(bytes);
}

}  // namespace doppio

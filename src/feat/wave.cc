#include "feat/wave.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>

#include "base/error.h"
#include "feat/audio-decoder.h"
#include "feat/audio-file.h"

namespace doppio {

Wave Codec<Wave>::Read(Input& input) {
  const bool is_in_archive = input.position() > 0;
  const std::string bytes = ReadAudioFile(input);
  AudioDecoder decoder(AudioBytes::InMemory(bytes), /*may_guess_length=*/input.is_command());
  Wave wave = decoder.Read();
  // Entries after these would have been swallowed unseen.
  Require(
      !is_in_archive || bytes.starts_with("RIF") || decoder.is_flac(),
      "an archive can hold only WAV, and FLAC as its last entry; list other audio in an scp file");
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
      put(std::lrint(std::clamp(wave.samples(c, t), -Wave::kFullScale, Wave::kFullScale - 1)), 2);
  }
  output.Write(bytes);
}

}  // namespace doppio

#include "feat/wave.h"

#include <sndfile.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <limits>
#include <memory>
#include <string>

#include "base/error.h"
#include "base/text.h"
#include "feat/audio-file.h"

namespace doppio {
namespace {

constexpr float kFullScale = 32768;  // libsndfile's is 1
constexpr int kBlockFrames = 4096;
constexpr int kMpeg = 0x230000;  // SF_FORMAT_MPEG, which libsndfile has from 1.1 on

/// libsndfile seeks, which pipes can't, so it is shown a file in memory.
struct MemoryFile {
  std::string bytes;
  sf_count_t position = 0;

  static MemoryFile& From(void* self) { return *static_cast<MemoryFile*>(self); }

  static sf_count_t Length(void* self) { return std::ssize(From(self).bytes); }

  static sf_count_t Tell(void* self) { return From(self).position; }

  static sf_count_t Seek(sf_count_t offset, int whence, void* self) {
    const sf_count_t origin = whence == SEEK_SET   ? 0
                              : whence == SEEK_CUR ? Tell(self)
                                                   : Length(self);
    return From(self).position = std::clamp<sf_count_t>(origin + offset, 0, Length(self));
  }

  static sf_count_t Read(void* destination, sf_count_t count, void* self) {
    MemoryFile& file = From(self);
    const auto copied = static_cast<sf_count_t>(
        file.bytes.copy(static_cast<char*>(destination), count, file.position));
    file.position += copied;
    return copied;
  }
};

int TypeOf(const SF_INFO& info) { return info.format & SF_FORMAT_TYPEMASK; }

/// libsndfile takes a SPHERE file's length from its size, so it would not notice that one is short.
void RequireWholeSphere(std::string_view bytes, sf_count_t found) {
  constexpr size_t kHeaderBytes = 1024;
  const std::vector<std::string_view> fields = Split(bytes.substr(0, kHeaderBytes));
  const auto name = std::ranges::find(fields, "sample_count");
  if (fields.end() - name < 3) return;
  Require(found >= ParseNumber<int64_t>(name[2]),
          "the audio is cut short: its header says {} samples but there are {}", name[2], found);
}

/// The samples of all channels, interleaved. The header's count is not trusted with memory, and
/// FLAC from a pipe has none.
Vector Decode(SNDFILE* file, const SF_INFO& info) {
  Vector samples;
  Vector block(kBlockFrames * info.channels);
  int status = SF_ERR_NO_ERROR;
  while (status == SF_ERR_NO_ERROR) {
    const sf_count_t frames = sf_readf_float(file, block.data(), kBlockFrames);
    status = sf_error(file);
    if (frames <= 0) break;
    samples.insert(samples.end(), block.begin(), block.begin() + frames * info.channels);
  }
  const sf_count_t found = std::ssize(samples) / info.channels;
  // The length of an MP3 file is often an estimate from its size.
  Require(found >= info.frames || info.frames == SF_COUNT_MAX || TypeOf(info) == kMpeg,
          "the audio is cut short or damaged: its header says {} samples but {} were decoded",
          info.frames, found);
  Require(status == SF_ERR_NO_ERROR, "the audio is damaged after {} samples: {}", found,
          sf_error_number(status));
  return samples;
}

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
  MemoryFile memory{.bytes = ReadAudioFile(input)};
  SF_VIRTUAL_IO callbacks{.get_filelen = MemoryFile::Length,
                          .seek = MemoryFile::Seek,
                          .read = MemoryFile::Read,
                          .tell = MemoryFile::Tell};
  SF_INFO info{};
  const std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> file(
      sf_open_virtual(&callbacks, SFM_READ, &info, &memory), sf_close);
  if (!file) {
    Fail(
        "can't decode the audio, which starts with {}: {} A command in wav.scp can convert it, as "
        "in "
        "'key ffmpeg -i FILE -f wav - |', or with sph2pipe for shortened SPHERE",
        Quoted(memory.bytes.substr(0, 8)), sf_strerror(nullptr));
  }
  // Entries after these would have been swallowed unseen.
  Require(
      !is_in_archive || memory.bytes.starts_with("RIF") || TypeOf(info) == SF_FORMAT_FLAC,
      "an archive can hold only WAV, and FLAC as its last entry; list other audio in an scp file");
  if (TypeOf(info) == SF_FORMAT_NIST) RequireWholeSphere(memory.bytes, info.frames);

  Wave wave{.sample_rate = info.samplerate,
            .samples = SplitChannels(Decode(file.get(), info), info.channels)};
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

#include "feat/audio-decoder.h"

#include <sndfile.h>

#include <algorithm>
#include <cstdio>
#include <memory>
#include <optional>

#include "base/error.h"
#include "base/text.h"

namespace doppio {
namespace {

constexpr int kMpeg = 0x230000;    // SF_FORMAT_MPEG, which libsndfile has from 1.1 on
constexpr int kExaggeration = 64;  // of a file's size: more than MP3's bit rates differ
constexpr std::string_view kJoinAdvice =
    "several recordings were joined byte by byte; a command in wav.scp can read them all, as in "
    "'key ffmpeg -i FILE -f wav - |'";

/// A file in memory, since libsndfile seeks, which pipes can't. It is told that the file has
/// `length` bytes, which may be more than there are.
class Decoder {
 public:
  Decoder(std::string_view bytes, sf_count_t length) : bytes_(bytes), length_(length) {
    SF_VIRTUAL_IO callbacks{.get_filelen = Length, .seek = Seek, .read = Read, .tell = Tell};
    file_.reset(sf_open_virtual(&callbacks, SFM_READ, &info_, this));
  }

  bool is_open() const { return file_ != nullptr; }
  const SF_INFO& info() const { return info_; }
  int type() const { return info_.format & SF_FORMAT_TYPEMASK; }
  std::string_view unread() const {
    return bytes_.substr(std::min<size_t>(position_, bytes_.size()));
  }

  /// The header's count is not trusted with memory. `stated` is that count, if it is to be
  /// believed.
  Vector ReadAll(std::optional<int64_t> stated) {
    constexpr int kBlockFrames = 4096;
    Vector samples;
    Vector block(kBlockFrames * info_.channels);
    int status = SF_ERR_NO_ERROR;
    while (status == SF_ERR_NO_ERROR) {
      const sf_count_t frames = sf_readf_float(file_.get(), block.data(), kBlockFrames);
      status = sf_error(file_.get());
      if (frames <= 0) break;
      samples.insert(samples.end(), block.begin(), block.begin() + frames * info_.channels);
    }
    const int64_t found = std::ssize(samples) / info_.channels;
    Require(found >= stated.value_or(0),
            "the audio is cut short or damaged: its header says {} samples but there are {}",
            stated.value_or(0), found);
    Require(status == SF_ERR_NO_ERROR, "the audio is damaged after {} samples: {}", found,
            sf_error_number(status));
    return samples;
  }

 private:
  static Decoder& From(void* self) { return *static_cast<Decoder*>(self); }
  static sf_count_t Length(void* self) { return From(self).length_; }
  static sf_count_t Tell(void* self) { return From(self).position_; }

  static sf_count_t Seek(sf_count_t offset, int whence, void* self) {
    const sf_count_t origin = whence == SEEK_SET   ? 0
                              : whence == SEEK_CUR ? Tell(self)
                                                   : Length(self);
    return From(self).position_ = std::clamp<sf_count_t>(origin + offset, 0, Length(self));
  }

  /// The bytes end where they really do. Only a seek gets beyond that, and finds zeros.
  static sf_count_t Read(void* destination, sf_count_t count, void* self) {
    Decoder& decoder = From(self);
    char* const to = static_cast<char*>(destination);
    if (decoder.position_ > std::ssize(decoder.bytes_)) {
      count = std::min(count, decoder.length_ - decoder.position_);
      std::fill_n(to, count, 0);
    } else {
      count = static_cast<sf_count_t>(decoder.unread().copy(to, count));
    }
    decoder.position_ += count;
    return count;
  }

  std::string_view bytes_;
  sf_count_t length_;
  sf_count_t position_ = 0;
  SF_INFO info_{};
  std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> file_{nullptr, sf_close};
};

/// libsndfile cuts a header's count down to the file's size, or estimates it from that. A count
/// that stays the same for two larger sizes is the header's own.
std::optional<int64_t> CountInHeader(std::string_view bytes) {
  constexpr sf_count_t kBelowPlaceholders = 1 << 29;  // which converters write into pipes
  const sf_count_t length = std::min(std::ssize(bytes) * kExaggeration, kBelowPlaceholders);
  if (length < std::ssize(bytes)) return std::nullopt;
  const Decoder large(bytes, length);
  const Decoder larger(bytes, 2 * length);
  const sf_count_t count = large.info().frames;
  const bool is_stated = large.is_open() && larger.is_open() && count == larger.info().frames;
  return is_stated && count != SF_COUNT_MAX ? std::optional(count) : std::nullopt;
}

/// libsndfile does not read this field.
std::optional<int64_t> CountInSphereHeader(std::string_view bytes) {
  constexpr size_t kHeaderBytes = 1024;
  const std::vector<std::string_view> fields = Split(bytes.substr(0, kHeaderBytes));
  const auto name = std::ranges::find(fields, "sample_count");
  return fields.end() - name < 3 ? std::nullopt : std::optional(ParseNumber<int64_t>(name[2]));
}

/// Ogg states no length, but each page does. libsndfile reads the first stream alone.
void RequireOneWholeOggStream(std::string_view bytes) {
  constexpr size_t kFlags = 5;
  constexpr size_t kHeaderBytes = 27;  // the last is the number of sizes that follow
  constexpr char kBeginsStream = 2;
  for (bool has_begun = false; bytes.starts_with("OggS");) {
    size_t size = kHeaderBytes;
    if (bytes.size() >= size) {
      const size_t sizes = static_cast<uint8_t>(bytes[size - 1]);
      size += sizes;
      for (const char part : bytes.substr(kHeaderBytes, sizes)) size += static_cast<uint8_t>(part);
    }
    Require(bytes.size() >= size, "the audio is cut short, within a page of Ogg");
    const bool begins = (bytes[kFlags] & kBeginsStream) != 0;
    Require(!begins || !has_begun, "{}", kJoinAdvice);
    has_begun = !begins;
    bytes.remove_prefix(size);
  }
}

/// Whether the first frame, after any ID3 tags, is a Xing or Info header with a count.
bool Mp3StatesItsLength(std::string_view bytes) {
  constexpr size_t kTagHeaderBytes = 10;
  constexpr size_t kFrameStart = 52;  // the longest side information, a name, flags and the count
  while (bytes.starts_with("ID3") && bytes.size() > kTagHeaderBytes) {
    size_t size = 0;
    for (const char seven_bits : bytes.substr(6, 4)) size = size << 7 | (seven_bits & 0x7f);
    bytes.remove_prefix(std::min(kTagHeaderBytes + size, bytes.size()));
  }
  const std::string_view start = bytes.substr(0, kFrameStart);
  const size_t name = std::min(start.find("Xing"), start.find("Info"));
  return name != std::string_view::npos && start.find_first_not_of('\0', name + 8) < name + 12;
}

Vector ReadMp3(std::string_view bytes, Decoder& decoder) {
  if (!Mp3StatesItsLength(bytes)) {
    // libsndfile stops at its estimate of the length, so that must be too high.
    Decoder lavish(bytes, std::ssize(bytes) * kExaggeration);
    Require(lavish.is_open(), "can't decode the MP3: {}", sf_strerror(nullptr));
    return lavish.ReadAll(std::nullopt);
  }
  constexpr size_t kMostPadding = 4096;
  Vector samples = decoder.ReadAll(decoder.info().frames);
  const std::string_view rest = decoder.unread();
  const size_t tags = std::min({rest.find("APETAGEX"), rest.find("LYRICSBEGIN"), rest.size()});
  Require(tags <= kMostPadding, "{}", kJoinAdvice);
  return samples;
}

}  // namespace

DecodedAudio DecodeAudio(std::string_view bytes, bool may_guess_length) {
  Decoder decoder(bytes, std::ssize(bytes));
  Require(decoder.is_open(),
          "can't decode the audio, which starts with {}: {} A command in wav.scp can convert it, "
          "as in 'key ffmpeg -i FILE -f wav - |', or with sph2pipe for shortened SPHERE",
          Quoted(bytes.substr(0, 8)), sf_strerror(nullptr));
  const SF_INFO& info = decoder.info();
  DecodedAudio audio{info.samplerate, info.channels, decoder.type() == SF_FORMAT_FLAC};
  std::optional<int64_t> stated;
  if (info.frames != SF_COUNT_MAX) stated = info.frames;  // FLAC from a pipe has no count
  switch (decoder.type()) {
    case kMpeg:
      audio.samples = ReadMp3(bytes, decoder);
      return audio;
    case SF_FORMAT_OGG:
      RequireOneWholeOggStream(bytes);
      break;
    case SF_FORMAT_NIST:
      if (!may_guess_length) stated = CountInSphereHeader(bytes);
      break;
    case SF_FORMAT_WAV:  // ReadAudioFile() has checked it
    case SF_FORMAT_WAVEX:
    case SF_FORMAT_FLAC:
      break;
    default:
      if (!may_guess_length) stated = std::max(stated, CountInHeader(bytes));
  }
  audio.samples = decoder.ReadAll(stated);
  return audio;
}

}  // namespace doppio

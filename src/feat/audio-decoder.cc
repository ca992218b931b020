#include "feat/audio-decoder.h"

#include <sndfile.h>

#include <algorithm>
#include <cstdio>
#include <exception>
#include <limits>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace doppio {
namespace {

constexpr int kMpeg = 0x230000;    // SF_FORMAT_MPEG, which libsndfile has from 1.1 on
constexpr int kExaggeration = 64;  // of a file's size: more than MP3's bit rates differ
constexpr std::string_view kJoinAdvice =
    "several recordings were joined byte by byte; a command in wav.scp can read them all, as in "
    "'key ffmpeg -i FILE -f wav - |'";

/// libsndfile does not read this field.
std::optional<int64_t> CountInSphereHeader(const AudioBytes& bytes) {
  constexpr size_t kHeaderBytes = 1024;
  const std::string header = bytes.read(0, kHeaderBytes);
  const std::vector<std::string_view> fields = Split(header);
  const auto name = std::ranges::find(fields, "sample_count");
  return fields.end() - name < 3 ? std::nullopt : std::optional(ParseNumber<int64_t>(name[2]));
}

/// Ogg states no length, but each page does. libsndfile reads the first stream alone.
void RequireOneWholeOggStream(const AudioBytes& bytes) {
  constexpr size_t kFlags = 5;
  constexpr size_t kHeaderBytes = 27;  // the last is the number of sizes that follow
  constexpr size_t kMostSizes = 255;
  constexpr char kBeginsStream = 2;
  bool has_begun = false;
  for (int64_t first = 0;;) {
    const std::string page = bytes.read(first, kHeaderBytes + kMostSizes);
    if (!page.starts_with("OggS")) return;
    first += kHeaderBytes;
    if (page.size() >= kHeaderBytes) {
      const uint8_t sizes = page[kHeaderBytes - 1];
      first += sizes;
      for (const char part : page.substr(kHeaderBytes, sizes)) first += static_cast<uint8_t>(part);
    }
    Require(first <= bytes.size, "the audio is cut short, within a page of Ogg");
    const bool begins = (page[kFlags] & kBeginsStream) != 0;
    Require(!begins || !has_begun, "{}", kJoinAdvice);
    has_begun = !begins;
  }
}

/// Whether the first frame, after any ID3 tags, is a Xing or Info header with a count.
bool Mp3StatesItsLength(const AudioBytes& bytes) {
  constexpr int kTagHeaderBytes = 10;
  constexpr size_t kFrameStart = 52;  // the longest side information, a name, flags and the count
  std::string start = bytes.read(0, kFrameStart);
  for (int64_t first = 0; start.starts_with("ID3") && start.size() > kTagHeaderBytes;) {
    int64_t size = 0;
    for (const char seven_bits : start.substr(6, 4)) size = size << 7 | (seven_bits & 0x7f);
    first = std::min(first + kTagHeaderBytes + size, bytes.size);
    start = bytes.read(first, kFrameStart);
  }
  const size_t name = std::min(start.find("Xing"), start.find("Info"));
  return name != std::string::npos && start.find_first_not_of('\0', name + 8) < name + 12;
}

Matrix SplitChannels(const Vector& interleaved, int channels) {
  const size_t length = interleaved.size() / channels;
  Require(length <= std::numeric_limits<int>::max(), "{} samples are too many for one recording",
          length);
  Matrix samples(channels, static_cast<int>(length));
  for (int c = 0; c < channels; ++c) {
    const VectorView channel = samples.Row(c);
    for (size_t i = 0; i < length; ++i)
      channel[i] = Wave::kFullScale * interleaved[i * channels + c];
  }
  return samples;
}

}  // namespace

AudioBytes AudioBytes::InMemory(std::string_view bytes) {
  return {std::ssize(bytes),
          [bytes](int64_t first, size_t count) { return std::string(bytes.substr(first, count)); }};
}

/// libsndfile is told that the file has `length` bytes, which may be more than there are.
class AudioDecoder::SoundFile {
 public:
  SoundFile(const AudioBytes& bytes, sf_count_t length) : bytes_(bytes), length_(length) {
    SF_VIRTUAL_IO callbacks{.get_filelen = Length, .seek = Seek, .read = Read, .tell = Tell};
    file_.reset(sf_open_virtual(&callbacks, SFM_READ, &info_, this));
    if (error_) std::rethrow_exception(error_);
  }

  bool is_open() const { return file_ != nullptr; }
  const SF_INFO& info() const { return info_; }
  int type() const { return info_.format & SF_FORMAT_TYPEMASK; }
  int64_t position() const { return std::min(position_, bytes_.size); }
  int status() const { return status_; }

  /// Returns false at the end, and after damage.
  bool AppendBlock(Vector& interleaved) {
    constexpr int kBlockFrames = 4096;
    if (status_ != SF_ERR_NO_ERROR) return false;
    const size_t size = interleaved.size();
    interleaved.resize(size + kBlockFrames * info_.channels);
    const sf_count_t frames = sf_readf_float(file_.get(), &interleaved[size], kBlockFrames);
    if (error_) std::rethrow_exception(error_);
    status_ = sf_error(file_.get());
    interleaved.resize(size + std::max<sf_count_t>(frames, 0) * info_.channels);
    return frames > 0;
  }

 private:
  static SoundFile& From(void* self) { return *static_cast<SoundFile*>(self); }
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
    SoundFile& file = From(self);
    char* const to = static_cast<char*>(destination);
    try {
      if (file.position_ > file.bytes_.size) {
        count = std::min(count, file.length_ - file.position_);
        std::fill_n(to, count, 0);
      } else {
        count = static_cast<sf_count_t>(file.bytes_.read(file.position_, count).copy(to, count));
      }
    } catch (...) {
      file.error_ = std::current_exception();  // which must not pass through C
      return 0;
    }
    file.position_ += count;
    return count;
  }

  const AudioBytes& bytes_;
  sf_count_t length_;
  sf_count_t position_ = 0;
  int status_ = SF_ERR_NO_ERROR;
  std::exception_ptr error_;
  SF_INFO info_{};
  std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> file_{nullptr, sf_close};
};

AudioDecoder::AudioDecoder(AudioBytes bytes, bool may_guess_length)
    : bytes_(std::move(bytes)), file_(std::make_unique<SoundFile>(bytes_, bytes_.size)) {
  if (!file_->is_open()) {
    Fail(
        "can't decode the audio, which starts with {}: {} Convert it with ffmpeg, or with "
        "sph2pipe for shortened SPHERE. In wav.scp, 'key ffmpeg -i FILE -f wav - |' does so",
        Quoted(bytes_.read(0, 8)), sf_strerror(nullptr));
  }
  if (file_->info().frames != SF_COUNT_MAX) stated_ = file_->info().frames;  // piped FLAC has none
  switch (file_->type()) {
    case kMpeg:
      if (Mp3StatesItsLength(bytes_)) break;
      // libsndfile stops at its estimate of the length, so that must be too high.
      stated_.reset();
      file_ = std::make_unique<SoundFile>(bytes_, bytes_.size * kExaggeration);
      Require(file_->is_open(), "can't decode the MP3: {}", sf_strerror(nullptr));
      break;
    case SF_FORMAT_OGG:
      RequireOneWholeOggStream(bytes_);
      break;
    case SF_FORMAT_NIST:
      if (!may_guess_length) stated_ = CountInSphereHeader(bytes_);
      break;
    case SF_FORMAT_WAV:  // audio-file.h has checked it
    case SF_FORMAT_WAVEX:
    case SF_FORMAT_FLAC:
      break;
    default:
      if (!may_guess_length) stated_ = std::max(stated_, CountInHeader());
  }
}

AudioDecoder::~AudioDecoder() = default;

bool AudioDecoder::is_flac() const { return file_->type() == SF_FORMAT_FLAC; }

/// libsndfile cuts a header's count down to the file's size, or estimates it from that. A count
/// that stays the same for two larger sizes is the header's own.
std::optional<int64_t> AudioDecoder::CountInHeader() const {
  constexpr sf_count_t kBelowPlaceholders = 1 << 29;  // which converters write into pipes
  const sf_count_t length = std::min(bytes_.size * kExaggeration, kBelowPlaceholders);
  if (length < bytes_.size) return std::nullopt;
  const SoundFile large(bytes_, length);
  const SoundFile larger(bytes_, 2 * length);
  const sf_count_t count = large.info().frames;
  const bool is_stated = large.is_open() && larger.is_open() && count == larger.info().frames;
  return is_stated && count != SF_COUNT_MAX ? std::optional(count) : std::nullopt;
}

// The header's count is not trusted with memory.
Wave AudioDecoder::Read(int64_t count) {
  const int channels = file_->info().channels;
  Vector interleaved;
  bool has_more = true;
  while (has_more && std::ssize(interleaved) / channels < count)
    has_more = file_->AppendBlock(interleaved);
  Wave wave{file_->info().samplerate, SplitChannels(interleaved, channels)};
  const int64_t first = std::exchange(found_, found_ + wave.samples.cols());
  if (!has_more) CheckEnd();
  if (const auto bad = FindNonFinite(wave.samples)) {
    Fail("sample {} of channel {} is {}", first + bad->col, bad->row,
         wave.samples(bad->row, bad->col));
  }
  return wave;
}

void AudioDecoder::CheckEnd() const {
  Require(found_ >= stated_.value_or(0),
          "the audio is cut short or damaged: its header says {} samples but there are {}",
          stated_.value_or(0), found_);
  Require(file_->status() == SF_ERR_NO_ERROR, "the audio is damaged after {} samples: {}", found_,
          sf_error_number(file_->status()));
  if (file_->type() != kMpeg || !stated_) return;
  constexpr size_t kMostPadding = 4096;
  const std::string rest = bytes_.read(file_->position(), 2 * kMostPadding);
  const size_t tags = std::min({rest.find("APETAGEX"), rest.find("LYRICSBEGIN"), rest.size()});
  Require(tags <= kMostPadding, "{}", kJoinAdvice);
}

}  // namespace doppio

#include "feat/audio-file.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace doppio {
namespace {

constexpr size_t kTagBytes = 4;
constexpr size_t kChunkHeaderBytes = 8;  // a tag and a length
constexpr uint32_t kLargestLength = std::numeric_limits<uint32_t>::max();

/// Appends up to `count` bytes and says how many there were. Memory grows with what arrives, not
/// with what a header claims.
size_t Append(Input& input, size_t count, std::string& bytes) {
  constexpr size_t kBlockBytes = 1 << 16;
  const size_t start = bytes.size();
  while (count > 0 && input.Peek() != Input::kEnd) {
    const size_t end = bytes.size();
    const size_t wanted = std::min(count, kBlockBytes);
    bytes.resize(end + wanted);
    const size_t found = input.ReadUpTo(bytes.data() + end, wanted);
    bytes.resize(end + found);
    count -= found;
  }
  return bytes.size() - start;
}

std::string ReadUpTo(Input& input, size_t count) {
  std::string bytes;
  Append(input, count, bytes);
  return bytes;
}

/// Whether an archive's next entry, a space and then audio, starts somewhere in `bytes`.
bool HoldsAnotherEntry(std::string_view bytes) {
  using namespace std::string_view_literals;
  for (size_t at = bytes.find(" RIF"); at != bytes.npos; at = bytes.find(" RIF", at + 1)) {
    if (bytes.substr(std::min(at + 1 + kChunkHeaderBytes, bytes.size())).starts_with("WAVE")) {
      return true;
    }
  }
  // FLAC opens with a block of 34 bytes, which may be marked as the last.
  return bytes.find(" fLaC\0\0\0\x22"sv) != bytes.npos ||
         bytes.find(" fLaC\x80\0\0\x22"sv) != bytes.npos;
}

/// For audio of unknown length, which must not swallow the rest of an archive.
size_t AppendRest(Input& input, std::string& bytes) {
  const size_t count = Append(input, std::numeric_limits<size_t>::max(), bytes);
  Require(
      !HoldsAnotherEntry(std::string_view(bytes).substr(bytes.size() - count)),
      "another recording follows audio that doesn't state its length in bytes (all but WAV, or WAV "
      "that is empty or came from a pipe); list such audio in an scp file, not an archive");
  return count;
}

/// A program that writes to a pipe can't go back to fill in a length. Most leave 0 or all ones;
/// sox, arecord and GStreamer leave a number at or just below 2 GiB.
bool IsPlaceholder(uint32_t length) {
  return length == 0 || length == kLargestLength || (length >= 0x7fff0000 && length <= 0x80000000);
}

}  // namespace

/// Walks a WAV file: "RIFF", a length, "WAVE", and then chunks of a tag, a length and a body.
class WavReader {
 public:
  /// `may_guess_length` if a converter may have written the header before it knew the length.
  WavReader(Input& input, bool may_guess_length)
      : input_(input),
        is_alone_(input.position() == 0),
        may_guess_length_(is_alone_ && may_guess_length),
        file_(ReadUpTo(input, kTagBytes)) {
    file_ += ReadHeaderBytes(kChunkHeaderBytes);
    Require(file_.ends_with("WAVE"), "expected a RIFF file of type 'WAVE' but found {}",
            Quoted(file_.substr(kChunkHeaderBytes)));
    riff_length_ = LengthIn(file_);
    unread_ = riff_length_ - int64_t{kTagBytes};
    claimed_ = ReadChunksBeforeSamples();
  }

  std::string ReadWhole() {
    const size_t data_chunk = file_.size() - kChunkHeaderBytes;
    if (lacks_length()) {
      SetLength(data_chunk, AppendRest(input_, file_));
    } else if (may_guess_length_) {
      SetLength(data_chunk, ReadPipedSamples());
    } else {
      RequireAllSamples(Append(input_, claimed_, file_));
      EndChunk(claimed_);
      SkipChunksAfterSamples();
    }
    SetLength(0, file_.size() - kChunkHeaderBytes);
    return std::exchange(file_, {});
  }

  std::optional<std::string> ReadPiece() {
    if (file_.empty()) return std::nullopt;
    if (sample_bytes_ == 0) return ReadWhole();
    if (!std::exchange(has_given_header_, true)) return PieceWith({});
    const int64_t left = lacks_length() ? kLargestLength : claimed_ - found_;
    if (left == 0 && !SamplesGoOn()) return std::nullopt;
    std::string_view samples = input_.Lookahead(sample_bytes_);
    if (left >= sample_bytes_) samples = samples.substr(0, left);
    samples.remove_suffix(samples.size() % sample_bytes_);
    if (samples.empty() || (left > 0 && left < sample_bytes_ && !may_guess_length_)) {
      if (!lacks_length() && !may_guess_length_)
        RequireAllSamples(found_ + input_.Lookahead(1).size());
      return std::nullopt;
    }
    std::string piece = PieceWith(samples);
    found_ += std::ssize(samples);
    input_.Skip(samples.size());
    return piece;
  }

 private:
  bool lacks_length() const {
    return IsPlaceholder(claimed_) || riff_length_ == 0 || riff_length_ == kLargestLength;
  }
  int ShiftOfByte(int i, int size = 4) const {
    return 8 * (file_.starts_with("RIFX") ? size - 1 - i : i);
  }

  uint32_t NumberIn(std::string_view bytes, int first, int size) const {
    uint32_t number = 0;
    for (int i = 0; i < size; ++i)
      number |= uint32_t{std::bit_cast<uint8_t>(bytes[first + i])} << ShiftOfByte(i, size);
    return number;
  }
  uint32_t LengthIn(std::string_view chunk) const { return NumberIn(chunk, kTagBytes, 4); }

  /// Of a sample in all channels. 0 unless each can be decoded alone.
  int SampleBytesIn(std::string_view format) const {
    // PCM, floats, A-law, u-law, and the extensible header for those.
    constexpr std::array<uint32_t, 5> kUncompressed = {1, 3, 6, 7, 0xfffe};
    if (format.size() < 16 || std::ranges::count(kUncompressed, NumberIn(format, 0, 2)) == 0)
      return 0;
    return static_cast<int>(NumberIn(format, 12, 2));
  }

  std::string PieceWith(std::string_view samples) {
    SetLength(file_.size() - kChunkHeaderBytes, samples.size());
    SetLength(0, file_.size() + samples.size() - kChunkHeaderBytes);
    return file_ + std::string(samples);
  }

  void RequireAllSamples(size_t found) const {
    Require(found >= claimed_,
            "the WAV file is cut short: its header says {} bytes of samples but there are {}",
            claimed_, found);
  }

  /// `chunk` is an offset into file_.
  void SetLength(size_t chunk, size_t length) {
    Require(length <= kLargestLength, "{} bytes are too many for a WAV file", length);
    for (int i = 0; i < 4; ++i) {
      file_[chunk + kTagBytes + i] = static_cast<char>(length >> ShiftOfByte(i));
    }
  }

  std::string ReadHeaderBytes(size_t count) {
    std::string bytes = ReadUpTo(input_, count);
    Require(bytes.size() == count,
            "the WAV file is cut short before its samples: expected {} more bytes but found {}",
            count, bytes.size());
    return bytes;
  }

  /// A body of odd length should be followed by a byte of padding, but some writers omit it. What
  /// comes then, a tag or a key, starts with a visible character.
  void EndChunk(uint32_t length) {
    unread_ -= int64_t{kChunkHeaderBytes} + length;
    if (length % 2 == 0 || input_.Peek() == Input::kEnd || input_.Peek() > ' ') return;
    input_.Get();
    --unread_;
  }

  /// Reads up to the first sample, and returns the length that the header claims for the samples.
  uint32_t ReadChunksBeforeSamples() {
    while (true) {
      const std::string header = ReadHeaderBytes(kChunkHeaderBytes);
      const uint32_t length = LengthIn(header);
      if (header.starts_with("data")) {
        file_ += header;
        return length;
      }
      const std::string body = ReadHeaderBytes(length);
      EndChunk(length);
      if (header.starts_with("fmt ")) sample_bytes_ = SampleBytesIn(body);
      if (header.starts_with("fmt ") || header.starts_with("fact")) {
        file_.append(header).append(body).append(length % 2, '\0');
      }
    }
  }

  /// A converter that writes to a pipe guesses the length of compressed audio, too long or too
  /// short. Its status, which meeting the end checks, shows that all has come. Returns the samples'
  /// bytes.
  size_t ReadPipedSamples() {
    const size_t start = file_.size();
    const size_t found = AppendRest(input_, file_);
    if (found > claimed_ && !AreSamples(std::string_view(file_).substr(start + claimed_)))
      file_.resize(start + claimed_);
    return file_.size() - start;
  }

  /// `rest` follows the samples that the header claims.
  bool AreSamples(std::string_view rest) const {
    const bool has_chunks = unread_ > int64_t{kChunkHeaderBytes} + claimed_;
    return !has_chunks && rest.size() > 1 && !rest.starts_with("ID3") && !rest.starts_with("TAG") &&
           !rest.starts_with("LIST");
  }

  /// Beyond the header's length: those of a pipe, and of a recorder that was cut off. In an archive
  /// the next key stands there.
  bool SamplesGoOn() {
    if (!is_alone_) return false;
    Require(!IsWav(input_), "several WAV files were joined byte by byte; join them with sox");
    return AreSamples(input_.Lookahead(kTagBytes));
  }

  /// In an archive the next key comes after these chunks. A file on its own may end early here,
  /// since no sample is missing and writers often get the RIFF length slightly wrong.
  void SkipChunksAfterSamples() {
    while (unread_ >= int64_t{kChunkHeaderBytes}) {
      const std::string header = ReadUpTo(input_, kChunkHeaderBytes);
      if (header.size() < kChunkHeaderBytes) return;
      const uint32_t length = LengthIn(header);
      Require(int64_t{kChunkHeaderBytes} + length <= unread_,
              "the WAV header's length of {} bytes is wrong: {} after the samples is no chunk "
              "that fits",
              riff_length_, Quoted(header));
      ReadUpTo(input_, length);
      EndChunk(length);
    }
  }

  Input& input_;
  bool is_alone_;  // and not in an archive
  bool may_guess_length_;
  std::string file_;  // what the decoder will see
  uint32_t riff_length_;
  uint32_t claimed_;    // bytes of samples
  int64_t unread_ = 0;  // bytes left according to the RIFF length
  int sample_bytes_ = 0;
  bool has_given_header_ = false;
  int64_t found_ = 0;  // bytes of samples in the pieces so far
};

bool IsWav(Input& input) {
  const std::string_view start = input.Lookahead(kTagBytes);
  return start.starts_with("RIFF") || start.starts_with("RIFX");
}

std::string ReadAudioFile(Input& input) {
  Require(input.Peek() != Input::kEnd, "expected audio but found no bytes");
  if (IsWav(input)) return WavReader(input, input.is_command()).ReadWhole();
  std::string bytes;
  AppendRest(input, bytes);
  return bytes;
}

WavPieces::WavPieces(Input& input)
    : reader_(std::make_unique<WavReader>(input, /*may_guess_length=*/!input.size())) {}

WavPieces::~WavPieces() = default;

std::optional<std::string> WavPieces::Next() { return reader_->ReadPiece(); }

}  // namespace doppio

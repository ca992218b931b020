#include "feat/audio-file.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>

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

/// Walks a WAV file: "RIFF", a length, "WAVE", and then chunks of a tag, a length and a body.
class WavReader {
 public:
  /// `magic` has been read already: "RIFF", or "RIFX" for big-endian numbers. `is_alone` means that
  /// the input is no archive.
  WavReader(Input& input, std::string magic, bool is_alone)
      : input_(input),
        may_guess_length_(is_alone && input.is_command()),
        big_endian_(magic == "RIFX"),
        file_(std::move(magic)) {}

  std::string Read() && {
    file_ += ReadHeaderBytes(kChunkHeaderBytes);
    Require(file_.ends_with("WAVE"), "expected a RIFF file of type 'WAVE' but found {}",
            Quoted(file_.substr(kChunkHeaderBytes)));
    const uint32_t riff_length = LengthIn(file_);
    unread_ = riff_length - int64_t{kTagBytes};

    const uint32_t claimed = ReadChunksBeforeSamples();
    const size_t data_chunk = file_.size() - kChunkHeaderBytes;
    if (IsPlaceholder(claimed) || riff_length == 0 || riff_length == kLargestLength) {
      SetLength(data_chunk, AppendRest(input_, file_));
    } else if (may_guess_length_) {
      SetLength(data_chunk, ReadPipedSamples(claimed));
    } else {
      const size_t found = Append(input_, claimed, file_);
      Require(found == claimed,
              "the WAV file is cut short: its header says {} bytes of samples but there are {}",
              claimed, found);
      EndChunk(claimed);
      SkipChunksAfterSamples(riff_length);
    }
    SetLength(0, file_.size() - kChunkHeaderBytes);
    return std::move(file_);
  }

 private:
  int ShiftOfByte(int i) const { return 8 * (big_endian_ ? 3 - i : i); }

  uint32_t LengthIn(std::string_view chunk) const {
    uint32_t length = 0;
    for (int i = 0; i < 4; ++i) {
      length |= uint32_t{std::bit_cast<uint8_t>(chunk[kTagBytes + i])} << ShiftOfByte(i);
    }
    return length;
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
      if (header.starts_with("fmt ") || header.starts_with("fact")) {
        file_.append(header).append(body).append(length % 2, '\0');
      }
    }
  }

  /// A converter that writes to a pipe guesses the length of compressed audio, too long or too
  /// short. Its status, which meeting the end checks, shows that all has come. Returns the samples'
  /// bytes.
  size_t ReadPipedSamples(uint32_t claimed) {
    const size_t start = file_.size();
    const size_t found = AppendRest(input_, file_);
    if (found <= claimed) return found;
    const std::string_view rest = std::string_view(file_).substr(start + claimed);
    const bool has_chunks = unread_ > int64_t{kChunkHeaderBytes} + claimed;
    const bool has_tags = rest.size() == 1 || rest.starts_with("ID3") || rest.starts_with("TAG") ||
                          rest.starts_with("LIST");
    if (has_chunks || has_tags) file_.resize(start + claimed);
    return file_.size() - start;
  }

  /// In an archive the next key comes after these chunks. A file on its own may end early here,
  /// since no sample is missing and writers often get the RIFF length slightly wrong.
  void SkipChunksAfterSamples(uint32_t riff_length) {
    while (unread_ >= int64_t{kChunkHeaderBytes}) {
      const std::string header = ReadUpTo(input_, kChunkHeaderBytes);
      if (header.size() < kChunkHeaderBytes) return;
      const uint32_t length = LengthIn(header);
      Require(int64_t{kChunkHeaderBytes} + length <= unread_,
              "the WAV header's length of {} bytes is wrong: {} after the samples is no chunk "
              "that fits",
              riff_length, Quoted(header));
      ReadUpTo(input_, length);
      EndChunk(length);
    }
  }

  Input& input_;
  bool may_guess_length_;
  bool big_endian_;
  std::string file_;    // what the decoder will see
  int64_t unread_ = 0;  // bytes left according to the RIFF length
};

}  // namespace

std::string ReadAudioFile(Input& input) {
  const bool is_alone = input.position() == 0;
  std::string bytes = ReadUpTo(input, kTagBytes);
  Require(!bytes.empty(), "expected audio but found no bytes");
  if (bytes == "RIFF" || bytes == "RIFX")
    return WavReader(input, std::move(bytes), is_alone).Read();
  AppendRest(input, bytes);
  return bytes;
}

}  // namespace doppio

#include "io/foreign-features.h"

#include <byteswap.h>

#include <bit>
#include <tuple>

#include "base/error.h"
#include "io/object-reader.h"

namespace doppio {
namespace {

Matrix ReadFrames(Input& input, int rows, int cols, std::endian order) {
  const std::vector<uint32_t> words = input.ReadArray<uint32_t>(CheckedMatrixSize(rows, cols));
  if (words.empty()) return {};
  Matrix frames(rows, cols);
  std::ranges::transform(words, frames.values().begin(), [&](uint32_t word) {
    return std::bit_cast<float>(order == std::endian::native ? word : bswap_32(word));
  });
  return frames;
}

// As it stands in a file, where it is big-endian.
struct HtkHeader {
  uint32_t frames;
  uint32_t frame_shift;  // in units of 100 ns
  uint16_t frame_bytes;
  uint16_t kind;
};

// The low six bits of `kind` name the analysis, and the others are qualifiers.
constexpr int kHtkAnalysis = 077;
constexpr int kHtkWaveform = 0;
constexpr int kHtkIntegerReflection = 5;
constexpr int kHtkDiscrete = 10;
constexpr int kHtkCompressed = 02000;
constexpr int kHtkChecksum = 010000;
constexpr int kHtkQuantised = 040000;

constexpr uint32_t kSphinxDim = 13;

// A Sphinx file has no mark of its byte order: it is a count and that many floats. The right order
// gives whole frames and, if both do, the count that ends the file or else the smaller one.
std::endian GuessSphinxOrder(uint32_t little, const Input& input) {
  const auto doubt = [&](uint32_t count) {
    const bool ends_file = input.size() == input.position() + int64_t{count} * 4;
    return std::tuple(count % kSphinxDim != 0, !ends_file, count);
  };
  return doubt(little) < doubt(bswap_32(little)) ? std::endian::little : std::endian::big;
}

}  // namespace

HtkFeatures Codec<HtkFeatures>::Read(Input& input) {
  RejectWrapped(input);
  HtkHeader header{};
  input.Read(&header, sizeof(header));
  const int kind = bswap_16(header.kind);
  const int analysis = kind & kHtkAnalysis;
  Require(analysis != kHtkWaveform && analysis != kHtkIntegerReflection &&
              analysis != kHtkDiscrete && (kind & (kHtkCompressed | kHtkQuantised)) == 0,
          "expected HTK features of plain floats but found the parameter kind {:#o}", kind);
  const int frame_bytes = bswap_16(header.frame_bytes);
  Require(frame_bytes > 0 && frame_bytes % 4 == 0,
          "expected HTK frames of whole floats but found frames of {} bytes", frame_bytes);

  const auto rows = static_cast<int>(bswap_32(header.frames));
  HtkFeatures features{ReadFrames(input, rows, frame_bytes / 4, std::endian::big)};
  if ((kind & kHtkChecksum) != 0) {
    uint16_t unchecked = 0;
    input.Read(&unchecked, sizeof(unchecked));
  }
  return features;
}

SphinxFeatures Codec<SphinxFeatures>::Read(Input& input) {
  uint32_t count = 0;
  input.Read(&count, sizeof(count));
  const std::endian order = GuessSphinxOrder(count, input);
  if (order == std::endian::big) count = bswap_32(count);
  Require(count % kSphinxDim == 0, "expected Sphinx frames of {} values but found {} values in all",
          kSphinxDim, count);
  return {ReadFrames(input, static_cast<int>(count / kSphinxDim), kSphinxDim, order)};
}

}  // namespace doppio

#include "feat/htk.h"

#include <bit>
#include <cmath>
#include <limits>
#include <string>

#include "base/error.h"

namespace doppio {
namespace {

template <typename Unsigned>
void AppendBigEndian(Unsigned value, std::string& bytes) {
  for (int shift = 8 * (sizeof(value) - 1); shift >= 0; shift -= 8) {
    bytes.push_back(static_cast<char>(value >> shift));
  }
}

}  // namespace

void Codec<HtkFrames>::Write(Output& output, const HtkFrames& features, bool binary) {
  constexpr double kTicksPerMillisecond = 1e4;  // HTK counts in units of 100 ns
  constexpr int kMostColumns = std::numeric_limits<int16_t>::max() / sizeof(float);
  const ConstMatrixView frames = features.frames;
  Require(binary, "HTK's format has no text form; take the 't' out of the specifier");
  Require(frames.cols() <= kMostColumns, "HTK's format holds {} values a frame, not {}",
          kMostColumns, frames.cols());

  std::string bytes;
  AppendBigEndian<uint32_t>(frames.rows(), bytes);
  AppendBigEndian<uint32_t>(std::lround(features.frame_shift * kTicksPerMillisecond), bytes);
  AppendBigEndian<uint16_t>(frames.cols() * sizeof(float), bytes);
  AppendBigEndian<uint16_t>(features.kind, bytes);
  for (int t = 0; t < frames.rows(); ++t) {
    for (const float value : frames.Row(t)) AppendBigEndian(std::bit_cast<uint32_t>(value), bytes);
  }
  output.Write(bytes);
}

}  // namespace doppio

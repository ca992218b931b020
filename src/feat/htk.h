// Writing features in HTK's format.
#pragma once

#include <cstdint>

#include "io/codec.h"
#include "matrix/matrix.h"

namespace doppio {

// A parameter kind is one of the first two, with any of the qualifiers after them.
inline constexpr uint16_t kHtkMfcc = 6;
inline constexpr uint16_t kHtkFbank = 7;
inline constexpr uint16_t kHtkHasEnergy = 0x40;  // _E
inline constexpr uint16_t kHtkHasC0 = 0x2000;    // _0

struct HtkFrames {
  ConstMatrixView frames;
  float frame_shift;  // ms
  uint16_t kind;
};

/// A header of 12 bytes and then the frames, all big-endian. There is no text form.
template <>
struct Codec<HtkFrames> {
  static void Write(Output& output, const HtkFrames& features, bool binary);
};

}  // namespace doppio

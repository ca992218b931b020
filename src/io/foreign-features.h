// Public header. Reading the feature files of other toolkits.
#pragma once

#include "io/codec.h"
#include "matrix/matrix.h"

namespace doppio {

/// An HTK parameter file of plain floats: not compressed, quantised or a waveform.
struct HtkFeatures {
  Matrix frames;
};

/// A Sphinx cepstrum file, in either byte order. It has 13 values in a frame.
struct SphinxFeatures {
  Matrix frames;
};

template <>
struct Codec<HtkFeatures> {
  static HtkFeatures Read(Input& input);
};

template <>
struct Codec<SphinxFeatures> {
  static SphinxFeatures Read(Input& input);
};

/// A location may select a range of either, as of any matrix.
inline HtkFeatures SelectRange(const HtkFeatures& features, std::string_view range) {
  return {SelectRange(features.frames, range)};
}
inline SphinxFeatures SelectRange(const SphinxFeatures& features, std::string_view range) {
  return {SelectRange(features.frames, range)};
}

}  // namespace doppio

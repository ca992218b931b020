// Lattices in Kaldi's tables.
#pragma once

#include "fst/lattice.h"
#include "io/codec.h"

namespace doppio {

/// Reads text or binary, compact or with an arc for each frame; writes the compact form.
template <>
struct Codec<Lattice> {
  static Lattice Read(Input& input);
  static void Write(Output& output, const Lattice& lattice, bool binary);
};

}  // namespace doppio

// Finding where a recording ends in a stream, which a decoder can't tell us.
#pragma once

#include <string>

#include "io/input.h"

namespace doppio {

/// Takes one recording from `input`. Only WAV states its length in bytes, so any other reaches to
/// the input's end. A WAV file comes back with true lengths in its header, and only the chunks that
/// a decoder needs. It is an error if one is shorter than it claims, unless a command gave it.
std::string ReadAudioFile(Input& input);

}  // namespace doppio

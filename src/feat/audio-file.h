// Finding where an audio file ends in a stream, which a decoder can't tell us.
#pragma once

#include <string>

#include "io/input.h"

namespace doppio {

/// Takes one WAV or FLAC file from `input`. A WAV file comes back with true lengths in its header
/// and only the chunks that a decoder needs; one that is shorter than it claims is an error.
std::string ReadAudioFile(Input& input);

}  // namespace doppio

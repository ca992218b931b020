// Finding where a recording ends in a stream, which a decoder can't tell us.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "io/input.h"

namespace doppio {

/// Takes one recording from `input`. Only WAV states its length in bytes, so any other reaches to
/// the input's end. A WAV file comes back with true lengths in its header, and only the chunks that
/// a decoder needs. It is an error if one is shorter than it claims, unless a command gave it.
std::string ReadAudioFile(Input& input);

/// Whether that recording is WAV.
bool IsWav(Input& input);

class WavReader;

/// Cuts a WAV file of any length into short ones, each of the samples that have come so far.
class WavPieces {
 public:
  /// The input must outlive this.
  explicit WavPieces(Input& input);
  ~WavPieces();

  /// The first may have no samples, and there is none at the end. Compressed samples come in one
  /// piece.
  std::optional<std::string> Next();

 private:
  std::unique_ptr<WavReader> reader_;
};

}  // namespace doppio

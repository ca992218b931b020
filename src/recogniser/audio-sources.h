// The recordings that a command line names.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/command-line.h"
#include "feat/audio-stream.h"

namespace doppio {

struct AudioSource {
  std::string key;   // one field: a script's key, or a file's name without its extension
  std::string name;  // a script's key, or a file's path
  AudioInput input;
  bool is_live = false;  // standard input, or a FIFO

  /// To put in front of an error.
  std::string place() const { return input.is_path || is_live ? name : "utterance " + key; }
};

void RegisterChannel(CommandLine& command_line, int& channel);

/// `name` with '_' for each space, as a field of a line.
std::string AsField(std::string name);

/// Each argument is a path, `-` for standard input, or `scp:` and a script. Files whose keys would
/// be equal get their paths as keys. Throws if a file is missing.
std::vector<AudioSource> ListAudioSources(std::span<const std::string> arguments, int channel);

}  // namespace doppio

// What align-audio does: aligns recordings, writes their files, and reports on the transcripts.
#pragma once

#include <string>

#include "base/command-line.h"
#include "feat/audio-stream.h"
#include "recogniser/existing-outputs.h"

namespace doppio {

struct AlignOptions {
  std::string lexicon;  // empty: the recogniser's
  std::string format = "auto";
  bool ctm_phones = false;
  ExistingOutputs existing;
  float min_score = 0.65F;
  int channel = AudioInput::kMixChannels;
  bool allow_narrowband = false;
  int threads = 0;

  void Register(CommandLine& command_line);
};

/// `audio`, `transcript` and `out` are all files, or all folders. Prints a line for each transcript
/// that is probably wrong. If any recording can't be aligned, it throws after the others are done.
void AlignFiles(const std::string& recogniser, const std::string& audio,
                const std::string& transcript, const std::string& out, const AlignOptions& options);

}  // namespace doppio

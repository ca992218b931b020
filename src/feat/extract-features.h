// From a table of audio to a table of features.
#pragma once

#include <string>
#include <string_view>

#include "base/command-line.h"
#include "feat/audio-augmenter.h"
#include "feat/front-end.h"

namespace doppio {

struct ExtractOptions {
  int channel = -1;
  bool mix_channels = false;
  float min_duration = 0;  // seconds
  bool allow_downsample = false;
  bool allow_upsample = false;
  float speed = 1;
  AudioAugmentOptions augmentation;
  float vtln_warp = 1;
  std::string vtln_map;  // rspecifier
  std::string utt2spk;   // rspecifier
  bool subtract_mean = false;
  std::string output_format = "kaldi";
  std::string write_utt2dur;     // wspecifier
  int max_feature_vectors = -1;  // Kaldi's programs take it too, but only its online code uses it

  void Register(CommandLine& command_line);
};

/// Writes the features of every recording that lasts at least `min_duration`, and logs a summary.
/// A recording that can't be used is an error, and then no output file is replaced.
void ExtractFeatures(FrontEnd& front_end, const ExtractOptions& options,
                     std::string_view wave_rspecifier, std::string_view features_wspecifier);

}  // namespace doppio

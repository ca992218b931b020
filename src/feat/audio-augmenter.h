// Makes a recording sound as if from another room, with noise, and at another volume (Ko et al.,
// 2017).
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/command-line.h"
#include "matrix/matrix.h"

namespace doppio {

struct AudioAugmentOptions {
  std::string reverb_dir;
  std::string noise_dir;
  float min_snr = 5;  // dB
  float max_snr = 20;
  bool random_volume = false;

  void Register(CommandLine& command_line);
};

class AudioAugmenter {
 public:
  /// Lists the folders. `rate` is that of the recordings, in Hz.
  AudioAugmenter(const AudioAugmentOptions& options, int rate);

  bool is_active() const {
    return !responses_.empty() || !noises_.empty() || options_.random_volume;
  }
  /// The result has the same length and times. Its random choices follow from the key alone.
  Vector Run(std::string_view key, ConstVectorView samples) const;

 private:
  Vector Read(const std::string& file) const;

  AudioAugmentOptions options_;
  int rate_;
  std::vector<std::string> responses_;  // files, which are read when they are drawn
  std::vector<std::string> noises_;
};

}  // namespace doppio

// The folder that a recipe ends with. docs/transcribing.md lists its files.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "base/command-line.h"

namespace doppio {

/// A network with its HMMs and the settings of its features: a recogniser's own, or its aligner's.
class ModelFolder {
 public:
  enum class Normalisation { kSpeaker, kSpeakerMean, kFixed };
  static constexpr std::array<std::string_view, 3> kNormalisations = {"speaker", "speaker-mean",
                                                                      "fixed"};

  explicit ModelFolder(std::string path);

  const std::string& path() const { return path_; }
  std::string File(std::string_view name) const;
  /// Sets the options from one of the .conf files.
  template <typename... Options>
  void ReadConfig(std::string_view name, Options&... options) const {
    CommandLine command_line("");
    (options.Register(command_line), ...);
    command_line.ReadConfig(File(name));
  }

  Normalisation normalisation() const { return normalisation_; }
  /// Whether the network gives scores as they are, as under LF-MMI, and not posteriors.
  bool gives_likelihoods() const { return gives_likelihoods_; }
  bool has_aligner() const { return has_aligner_; }

 private:
  std::string path_;
  Normalisation normalisation_;
  bool gives_likelihoods_;
  bool has_aligner_ = false;
};

class RecogniserFolder : public ModelFolder {
 public:
  /// Version 1 had no final.conf, confidence.conf, lexicon, language model or aligner.
  static constexpr int kVersion = 2;

  /// Throws unless it has all the files of its version.
  explicit RecogniserFolder(const std::string& path);

  int version() const { return version_; }
  /// The model that gives the best times.
  ModelFolder Aligner() const;

 private:
  RecogniserFolder(const std::string& path, int version);

  int version_;
};

}  // namespace doppio

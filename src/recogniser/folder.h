// The folder that a recipe ends with. docs/reference/recogniser.md lists its files.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "base/command-line.h"

namespace doppio {

enum class Normalisation { kSpeaker, kSpeakerMean, kFixed };
inline constexpr std::array<std::string_view, 3> kNormalisations = {"speaker", "speaker-mean",
                                                                    "fixed"};

class RecogniserFolder {
 public:
  /// Version 1 had only what transcribing needs, and no final.conf or confidence.conf.
  static constexpr int kVersion = 2;

  /// Throws unless it has all the files of its version.
  explicit RecogniserFolder(std::string path);

  const std::string& path() const { return path_; }
  std::string File(std::string_view name) const;
  /// Sets the options from one of the .conf files.
  template <typename... Options>
  void ReadConfig(std::string_view name, Options&... options) const {
    CommandLine command_line("");
    (options.Register(command_line), ...);
    command_line.ReadConfig(File(name));
  }

  int version() const { return version_; }
  Normalisation normalisation() const { return normalisation_; }
  /// Whether the network gives scores as they are, as under LF-MMI, and not posteriors.
  bool gives_likelihoods() const { return gives_likelihoods_; }
  /// Whether the priors of final.counts must be taken off its posteriors.
  bool has_priors() const { return !gives_likelihoods_ && !is_ctc_; }
  bool is_ctc() const { return is_ctc_; }
  /// Whether it has Gaussian mixtures for align-audio.
  bool has_aligner() const { return has_aligner_; }
  /// Whether it came from Kaldi, so that its transform only makes the MFCCs of mfcc.conf.
  bool has_mfcc() const { return has_mfcc_; }
  /// Whether its network takes i-vectors, which only Kaldi and Vosk can make.
  bool has_ivectors() const { return has_ivectors_; }

 private:
  void RequireFiles(std::string_view names) const;
  void ReadModelSettings();

  std::string path_;
  int version_ = 0;
  Normalisation normalisation_ = Normalisation::kSpeaker;
  bool gives_likelihoods_ = false;
  bool is_ctc_ = false;
  bool has_aligner_ = false;
  bool has_mfcc_ = false;
  bool has_ivectors_ = false;
};

}  // namespace doppio

#include "recogniser/folder.h"

#include <filesystem>
#include <fstream>

#include "base/error.h"
#include "base/text.h"
#include "hmm/hmm-set.h"

namespace doppio {

// A new file also needs a pattern in egs/steps/recogniser.sh, or the steps will not copy it.
RecogniserFolder::RecogniserFolder(std::string path) : path_(std::move(path)) {
  std::string name;
  std::ifstream(File("version")) >> name >> version_;
  Require(name == "doppio-recogniser" && version_ > 0,
          "{} is no recogniser: a recipe leaves one in WORK/recogniser/MODEL", path_);
  Require(version_ <= kVersion,
          "{} is a recogniser of version {}, but this release reads up to version {}", path_,
          version_, kVersion);
  RequireFiles("fbank.conf train.cmvn final.feature_transform final.nnet forward.conf final.hmm");
  RequireFiles("graph.fst decode.conf");
  if (version_ > 1) {
    RequireFiles("final.conf confidence.conf graph.conf lexicon.txt lm.arpa.gz add-words.txt");
    ReadModelSettings();
  }
  is_ctc_ = HmmSet::Read(File("final.hmm")).is_ctc();
  if (has_priors()) RequireFiles("final.counts");
  if (has_aligner_) RequireFiles("aligner.hmm aligner.gmm");
  if (has_mfcc_) RequireFiles("mfcc.conf");
  if (has_ivectors_) {
    RequireFiles("ivector/final.ie ivector/final.dubm ivector/final.mat ivector/global_cmvn.stats");
    RequireFiles("ivector/online_cmvn.conf ivector/splice.conf");
  }
}

std::string RecogniserFolder::File(std::string_view name) const {
  return fmt::format("{}/{}", path_, name);
}

void RecogniserFolder::RequireFiles(std::string_view names) const {
  for (const std::string_view name : Split(names))
    Require(std::filesystem::exists(File(name)), "the recogniser {} has no {}", path_, name);
}

void RecogniserFolder::ReadModelSettings() {
  static constexpr std::array<std::string_view, 2> kScores = {"posteriors", "likelihoods"};
  std::string normalisation;
  std::string scores;
  CommandLine command_line("");
  command_line.Add("normalisation", &normalisation, "");
  command_line.Add("scores", &scores, "");
  command_line.Add("has-aligner", &has_aligner_, "");
  command_line.Add("has-ivectors", &has_ivectors_, "");
  command_line.Add("has-mfcc", &has_mfcc_, "");
  const std::string file = File("final.conf");
  command_line.ReadConfig(file);
  normalisation_ =
      Choose<Normalisation>(file + ": --normalisation", normalisation, kNormalisations);
  gives_likelihoods_ = ChooseWord(file + ": --scores", scores, kScores) == 1;
}

}  // namespace doppio

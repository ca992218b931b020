#include "recogniser/folder.h"

#include <array>
#include <filesystem>
#include <fstream>

#include "base/error.h"
#include "base/text.h"

namespace doppio {
namespace {

int ReadVersion(const std::string& folder) {
  std::string name;
  int version = 0;
  std::ifstream(folder + "/version") >> name >> version;
  Require(name == "doppio-recogniser" && version > 0,
          "{} is no recogniser: a recipe leaves one in WORK/recogniser/MODEL", folder);
  Require(version <= RecogniserFolder::kVersion,
          "{} is a recogniser of version {}, but this release reads up to version {}", folder,
          version, RecogniserFolder::kVersion);
  return version;
}

void RequireFiles(const std::string& folder, std::string_view prefix, std::string_view names) {
  for (const std::string_view name : Split(names)) {
    Require(std::filesystem::exists(fmt::format("{}/{}{}", folder, prefix, name)),
            "the recogniser {} has no {}{}", folder, prefix, name);
  }
}

// final.counts is read by the models that have one.
constexpr std::string_view kModelFiles =
    "fbank.conf train.cmvn final.feature_transform final.nnet forward.conf final.hmm";

}  // namespace

ModelFolder::ModelFolder(std::string path) : path_(std::move(path)) {
  static constexpr std::array<std::string_view, 2> kScores = {"posteriors", "likelihoods"};
  std::string normalisation(kNormalisations[0]);
  std::string scores(kScores[0]);
  CommandLine command_line("");
  command_line.Add("normalisation", &normalisation, "");
  command_line.Add("scores", &scores, "");
  command_line.Add("has-aligner", &has_aligner_, "");
  const std::string file = File("final.conf");
  if (std::filesystem::exists(file)) command_line.ReadConfig(file);
  normalisation_ = Choose<Normalisation>(file, normalisation, kNormalisations);
  gives_likelihoods_ = ChooseWord(file, scores, kScores) == 1;
}

std::string ModelFolder::File(std::string_view name) const {
  return fmt::format("{}/{}", path_, name);
}

RecogniserFolder::RecogniserFolder(const std::string& path)
    : RecogniserFolder(path, ReadVersion(path)) {}

RecogniserFolder::RecogniserFolder(const std::string& path, int version)
    : ModelFolder(path), version_(version) {
  RequireFiles(path, "", kModelFiles);
  RequireFiles(path, "", "graph.fst decode.conf");
  if (version > 1)
    RequireFiles(path, "",
                 "final.conf confidence.conf graph.conf lexicon.txt lm.arpa.gz add-words.txt");
  if (has_aligner()) RequireFiles(path, "aligner/", fmt::format("{} final.counts", kModelFiles));
}

ModelFolder RecogniserFolder::Aligner() const {
  return ModelFolder(has_aligner() ? File("aligner") : path());
}

}  // namespace doppio

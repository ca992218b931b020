#include "base/command-line.h"
#include "hmm/hmm-set.h"
#include "io/output.h"
#include "recogniser/model-features.h"

using namespace doppio;

constexpr std::string_view kUsage = R"(Check that a recogniser has all its files, and describe it.
Usage:   recogniser-info [options] <recogniser>
Example: recogniser-info work/recogniser/tdnnf)";

int main(int argc, char** argv) {
  return RunMain("recogniser-info", [&] {
    CommandLine command_line(kUsage);
    const auto [path] = command_line.Parse<1>(argc, argv);
    const RecogniserFolder folder(path);
    const ModelFeatures features(folder);
    const HmmSet hmms = HmmSet::Read(folder.File("final.hmm"));
    WriteBytes(
        "-", fmt::format("version {}\nsample-rate {}\nnormalisation {}\ncriterion {}\n"
                         "silence-phone {}\npdfs {}\naligner {}\nivectors {}\n",
                         folder.version(), features.sample_rate(),
                         kNormalisations[static_cast<int>(folder.normalisation())],
                         folder.is_ctc()              ? "ctc"
                         : folder.gives_likelihoods() ? "lfmmi"
                                                      : "xent",
                         hmms.phones()[kSilence], hmms.pdfs(), folder.has_aligner() ? "yes" : "no",
                         folder.has_ivectors() ? "yes" : "no"));
  });
}

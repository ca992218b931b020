#include "base/command-line.h"
#include "hmm/hmm-set.h"
#include "io/output.h"
#include "recogniser/folder-check.h"
#include "recogniser/model-features.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Check that a recogniser is complete and undamaged, and describe it.
Usage:   recogniser-info [options] <recogniser>
Example: recogniser-info work/recogniser/tdnnf)";

int main(int argc, char** argv) {
  return RunMain("recogniser-info", [&] {
    bool is_quick = false;
    CommandLine command_line(kUsage);
    command_line.Add("quick", &is_quick, "Don't read the network, the graph or the aligner");
    const auto [path] = command_line.Parse<1>(argc, argv);
    const RecogniserFolder folder(path);
    const ModelFeatures features(folder);
    const HmmSet hmms = HmmSet::Read(folder.File("final.hmm"));
    if (!is_quick) CheckContents(folder);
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

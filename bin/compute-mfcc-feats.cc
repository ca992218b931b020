#include "base/command-line.h"
#include "feat/extract-features.h"
#include "feat/mfcc.h"

using namespace doppio;

constexpr std::string_view kUsage = R"(Compute mel cepstra (MFCC) from audio.
Usage:   compute-mfcc-feats [options] <wav-rspecifier> <features-wspecifier>
Example: compute-mfcc-feats --use-energy=false scp:wav.scp ark,scp:feats.ark,feats.scp)";

int main(int argc, char** argv) {
  return RunMain("compute-mfcc-feats", [&] {
    MfccOptions mfcc_options;
    ExtractOptions extract_options;
    CommandLine command_line(kUsage);
    mfcc_options.Register(command_line);
    extract_options.Register(command_line);
    const auto [waves, features] = command_line.Parse<2>(argc, argv);

    Mfcc mfcc(mfcc_options);
    ExtractFeatures(mfcc, extract_options, waves, features);
  });
}

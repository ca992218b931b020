#include "base/command-line.h"
#include "feat/extract-features.h"
#include "feat/fbank.h"

using namespace doppio;

constexpr std::string_view kUsage = R"(Compute mel filterbank features from audio.
Usage:   compute-fbank-feats [options] <wav-rspecifier> <features-wspecifier>
Example: compute-fbank-feats --num-mel-bins=40 scp:wav.scp ark,scp:feats.ark,feats.scp)";

int main(int argc, char** argv) {
  return RunMain("compute-fbank-feats", [&] {
    FbankOptions fbank_options;
    ExtractOptions extract_options;
    CommandLine command_line(kUsage);
    fbank_options.Register(command_line);
    extract_options.Register(command_line);
    const auto [waves, features] = command_line.Parse<2>(argc, argv);

    Fbank fbank(fbank_options);
    ExtractFeatures(fbank, extract_options, waves, features);
  });
}

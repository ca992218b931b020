#include "base/command-line.h"
#include "base/config-text.h"
#include "feat/fbank.h"
#include "feat/mfcc.h"
#include "io/declared-outputs.h"
#include "nnet/components/linear-transform.h"
#include "nnet/model/network.h"
#include "nnet/nnet.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Write a feature transform that makes MFCCs of filterbank features, and the options of those.
So a model that was trained on MFCCs can run, and be trained, on filterbanks.
Usage:   mfcc-to-nnet [compute-mfcc-feats options] <transform-out> <fbank-conf-out>
Example: mfcc-to-nnet --config=mfcc_hires.conf final.feature_transform fbank.conf)";

int main(int argc, char** argv) {
  return RunMain("mfcc-to-nnet", [&] {
    MfccOptions mfcc;
    bool allows_downsampling = false;
    bool allows_upsampling = false;
    int passed = 0;
    CommandLine command_line(kUsage);
    mfcc.Register(command_line);
    command_line.Add("allow-downsample", &allows_downsampling,
                     "Write --allow-downsample into <fbank-conf-out>");
    command_line.Add("allow-upsample", &allows_upsampling,
                     "Write --allow-upsample into <fbank-conf-out>");
    command_line.Add("ivector-dim", &passed,
                     "So many columns follow the features, and pass through");
    const auto [transform, config] = command_line.Parse<2>(argc, argv);
    DeclareOutputs({.main = transform, .sides = {{"the options", config}}});
    Require(passed >= 0 && passed <= 10000, "--ivector-dim must be from 0 to 10000");

    const Matrix dct = MfccOfFbank(mfcc);
    Matrix weights(dct.rows() + passed, dct.cols() + passed);
    for (int k = 0; k < dct.rows(); ++k) std::ranges::copy(dct.Row(k), weights.Row(k).begin());
    for (int i = 0; i < passed; ++i) weights(dct.rows() + i, dct.cols() + i) = 1;
    auto linear = std::make_unique<LinearTransform>(Dims{weights.cols(), weights.rows()});
    linear->weights().Assign(std::move(weights));
    linear->weights().learning().rate_coef = 0;
    Components chain;
    chain.push_back(std::move(linear));
    Nnet(Network(std::move(chain))).Write(transform, /*binary=*/true);
    WriteBytes(config, FormatConfig(FbankOptions{.front_end = mfcc.front_end,
                                                 .use_energy = mfcc.use_energy}) +
                           (allows_downsampling ? "--allow-downsample\n" : "") +
                           (allows_upsampling ? "--allow-upsample\n" : ""));
  });
}

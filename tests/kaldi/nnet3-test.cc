// Models that Kaldi's nnet3 has made and trained, imported, against nnet3-compute.
#include <gmock/gmock.h>

#include <cmath>

#include "io/table-reader.h"
#include "io/table-writer.h"
#include "support/matrices.h"
#include "support/sandbox.h"
#include "support/training-data.h"

namespace doppio {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr std::string_view kTdnnf = R"(input-node name=input dim=6
component name=norm0 type=BatchNormComponent dim=6
component-node name=norm0 component=norm0 input=input
component name=mask type=SpecAugmentTimeMaskComponent dim=6 zeroed-proportion=0.2 time-mask-max-frames=3
component-node name=mask component=mask input=norm0
dim-range-node name=part input-node=mask dim-offset=2 dim=3
dim-range-node name=copy input-node=mask dim-offset=1 dim=3
component name=delta type=NoOpComponent dim=9
component-node name=delta component=delta input=Append(mask, Sum(Offset(part, 1), Scale(-1, Offset(copy, -1))))
component name=affine1 type=NaturalGradientAffineComponent input-dim=27 output-dim=16
component-node name=affine1 component=affine1 input=Append(Offset(delta, -1), delta, Offset(delta, 2))
component name=relu1 type=RectifiedLinearComponent dim=16 self-repair-scale=1e-05
component-node name=relu1 component=relu1 input=affine1
component name=norm1 type=BatchNormComponent dim=16 target-rms=0.5
component-node name=norm1 component=norm1 input=relu1
component name=down type=TdnnComponent input-dim=16 output-dim=5 use-bias=false time-offsets=-3,0 orthonormal-constraint=-1
component-node name=down component=down input=norm1
component name=up type=TdnnComponent input-dim=5 output-dim=16 time-offsets=0,3 l2-regularize=0.01
component-node name=up component=up input=down
component name=relu2 type=RectifiedLinearComponent dim=16
component-node name=relu2 component=relu2 input=up
component name=norm2 type=BatchNormComponent dim=16
component-node name=norm2 component=norm2 input=relu2
component name=drop type=GeneralDropoutComponent dim=16 dropout-proportion=0.1 continuous=true
component-node name=drop component=drop input=norm2
component name=bypass type=NoOpComponent dim=16
component-node name=bypass component=bypass input=Sum(Scale(0.66, norm1), drop)
component name=second type=LinearComponent input-dim=16 output-dim=4 learning-rate-factor=5
component-node name=second component=second input=bypass
output-node name=other input=Offset(second, 2)
component name=last type=AffineComponent input-dim=16 output-dim=4
component-node name=last component=last input=bypass
component name=softmax type=LogSoftmaxComponent dim=4
component-node name=softmax component=softmax input=last
output-node name=output input=softmax
)";

constexpr std::string_view kWithIvectors = R"(input-node name=ivector dim=3
input-node name=input dim=6
component name=lda type=FixedAffineComponent input-dim=21 output-dim=21
component-node name=lda component=lda input=Append(Offset(input, -1), input, Offset(input, 1), ReplaceIndex(ivector, t, 0))
component name=relu type=RectifiedLinearComponent dim=21
component-node name=relu component=relu input=lda
component name=last type=TdnnComponent input-dim=21 output-dim=4 time-offsets=-3,0,3
component-node name=last component=last input=relu
output-node name=output input=last
)";

const std::vector<int> kLengths = {1, 2, 49, 50, 51, 52, 160, 233};

class Nnet3Test : public KaldiTest {
 protected:
  void SetUp() override {
    KaldiTest::SetUp();
    if (!IsSkipped()) WriteCorpus(Path("data"), kLengths, 6, 4);
  }

  /// Training gives the batch norms their statistics.
  void MakeTdnnf() {
    WriteFile("config", kTdnnf);
    Succeed(
        "$KALDI/nnet3-init config init.raw && $KALDI/nnet3-get-egs --num-pdfs=4 --num-frames=8 "
        "--left-context=9 "
        "--right-context=9 ark:data.feats ark:data.post ark:- | $KALDI/nnet3-merge-egs "
        "--minibatch-size=16 ark:- ark:egs && "
        "$KALDI/nnet3-train --use-gpu=no init.raw ark:egs model.raw");
  }

  /// The files `model.raw` and `model`.
  void ExpectSameOutput(const std::string& flags, const std::string& our_flags = "",
                        const std::string& kaldis = "model.raw") {
    Succeed(
        fmt::format("$KALDI/nnet3-compute --use-gpu=no {0} {2} ark:data.feats ark:theirs && "
                    "nnet-forward {0} {1} model ark:data.feats ark:ours",
                    flags, our_flags, kaldis));
    RandomAccessReader<Matrix> ours("ark:" + Path("ours"));
    size_t count = 0;
    for (const auto& [key, theirs] : SequentialReader<Matrix>("ark:" + Path("theirs"))) {
      EXPECT_THAT(ours.Take(key).value_or(Matrix()), MatrixNear(theirs, 1e-4))
          << key << flags << our_flags;
      ++count;
    }
    EXPECT_EQ(count, kLengths.size());
  }
};

TEST_F(Nnet3Test, ATdnnfGivesKaldisOutputWholeAndInChunks) {
  MakeTdnnf();
  for (const std::string binary : {"true", "false"}) {
    Succeed(fmt::format(
        "$KALDI/nnet3-copy --binary={0} model.raw - | nnet3-to-nnet --binary={0} - model", binary));
    for (const char* flags : {"", "--frame-subsampling-factor=3"}) {
      for (const char* ours : {"--chunk-size=0", "--chunk-size=7 --num-streams=3", "--fuse=false"})
        ExpectSameOutput(flags, ours);
    }
  }
  ExpectSameOutput("", "--output=other",
                   "'$KALDI/nnet3-copy --edits=\"remove-output-nodes name=output; rename-node "
                   "old-name=other new-name=output\" model.raw - |'");
  EXPECT_THAT(Succeed("nnet-info model").out,
              AllOf(HasSubstr("left-context 5"), HasSubstr("right-context 8"),
                    HasSubstr("name down, from"), HasSubstr("semi-orthogonal")));
}

TEST_F(Nnet3Test, AnImportedModelLearns) {
  MakeTdnnf();
  Succeed("nnet3-to-nnet model.raw model");
  const auto loss = [&](std::string_view model) {
    return LastNumberAfter(Succeed(fmt::format("nnet-train --objective-function=output=xent "
                                               "--cross-validate ark:data.feats ark:data.ali {}",
                                               model))
                               .err,
                           "AvgLoss: ");
  };
  Succeed(
      "nnet-train --objective-function=output=xent --num-streams=2 --batch-size=20 --max-iters=10 "
      "ark:data.feats ark:data.ali model tuned");
  EXPECT_LT(loss("tuned"), 0.8 * loss("model"));
}

TEST_F(Nnet3Test, AnMdlFileGivesItsNetworkAndItsPriors) {
  MakeTdnnf();
  WriteFile("topo",
            "<Topology> <TopologyEntry> <ForPhones> 1 2 3 4 </ForPhones> <State> 0 <PdfClass> 0 "
            "<Transition> 0 0.5 <Transition> 1 0.5 </State> <State> 1 </State> </TopologyEntry> "
            "</Topology>");
  Succeed(
      "$KALDI/gmm-init-mono topo 6 gmm tree && $KALDI/nnet3-am-init gmm model.raw plain.mdl && "
      "echo '[ 1 2 3 4 ]' >counts");
  for (const std::string binary : {"true", "false"}) {
    Succeed("$KALDI/nnet3-am-adjust-priors --binary=" + binary +
            " plain.mdl counts final.mdl && nnet3-to-nnet --write-priors=priors final.mdl model");
    Succeed(
        "$KALDI/nnet3-compute --use-gpu=no --use-priors=true final.mdl ark:data.feats ark:theirs "
        "&& "
        "nnet-forward --class-frame-counts=priors model ark:data.feats ark:ours");
    EXPECT_LT(TableError(Path("ours"), Path("theirs")), 1e-5);
  }
}

TEST_F(Nnet3Test, IvectorsComeFromKaldisTables) {
  WriteFile("config", kWithIvectors);
  Succeed("$KALDI/nnet3-init config model.raw && nnet3-to-nnet model.raw model");
  TableWriter<Matrix> online("ark:" + Path("online"));
  std::string speakers;
  for (int u = 0; u < std::ssize(kLengths); ++u) {
    online.Write(fmt::format("u{:02}", u), RandomMatrix((kLengths[u] + 9) / 10, 3, u));
    speakers += fmt::format("u{:02} s{}\n", u, u % 2);
  }
  online.Close();
  WriteFile("utt2spk", speakers);
  WriteFile("ivectors", "s0 [ 1 -2 0.5 ]\ns1 [ 0 3 -1 ]\n");
  for (const std::string factor : {"", " --frame-subsampling-factor=3"}) {
    ExpectSameOutput("--ivectors=ark:ivectors --utt2spk=ark:utt2spk" + factor, "--chunk-size=20");
    ExpectSameOutput("--online-ivectors=ark:online --online-ivector-period=10" + factor,
                     "--num-streams=3");
  }
  const auto failure = [&](const std::string& flags) {
    return Failure("nnet-forward " + flags + " model ark:data.feats ark:out");
  };
  EXPECT_THAT(failure(""), HasSubstr("takes an i-vector of 3 values beside each frame's 6"));
  EXPECT_THAT(failure("--ivectors=ark:ivectors"),
              AllOf(HasSubstr("u00"), HasSubstr("is --utt2spk missing?")));
  EXPECT_THAT(failure("--online-ivectors=ark:online --online-ivector-period=1"),
              HasSubstr("don't match"));
}

TEST_F(Nnet3Test, WhatDoppioLacksIsRefusedByName) {
  const auto refusal = [&](std::string_view type, std::string_view input) {
    WriteFile(
        "config",
        fmt::format(
            "input-node name=input dim=6\ncomponent name=odd type={} dim=6\n"
            "component-node name=odd component=odd input={}\noutput-node name=output input=odd\n",
            type, input));
    Succeed("$KALDI/nnet3-init config model.raw");
    return Failure("nnet3-to-nnet model.raw model");
  };
  EXPECT_THAT(refusal("NormalizeComponent", "input"),
              AllOf(HasSubstr("'odd'"), HasSubstr("<NormalizeComponent>")));
  EXPECT_THAT(refusal("NoOpComponent", "Sum(input, IfDefined(Offset(odd, -1)))"),
              HasSubstr("'IfDefined'"));
  EXPECT_FALSE(Exists("model"));
}

}  // namespace
}  // namespace doppio

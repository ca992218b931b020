// nnet-train's own flags: schedules, averaging, augmentation, subsampling and CTC.
#include <cmath>

#include "io/table-reader.h"
#include "support/device-fixture.h"
#include "support/matrices.h"
#include "support/training-data.h"

namespace doppio {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class TrainingMethodsTest : public DeviceTest {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    if (IsSkipped()) return;
    WriteCorpus(Path("train"), {101, 7, 150, 62, 1, 142, 90, 35}, 13, 5);
    Succeed("nnet-initialize net:13,splice:1 transform");
  }

  void Initialize(std::string_view layers) {
    Succeed(fmt::format("nnet-initialize net:39,{} init", layers));
  }

  std::string Command(std::string_view flags, std::string_view model,
                      std::string_view targets = "ark:train.ali") const {
    return fmt::format("nnet-train {} --feature-transform=transform {} ark:train.feats {} init {}",
                       GpuFlag(), flags, targets, model);
  }
  std::string Train(std::string_view flags, std::string_view model,
                    std::string_view targets = "ark:train.ali") {
    return Succeed(Command(flags, model, targets)).err;
  }
  double ErrorOf(std::string_view actual, std::string_view expected) {
    return UpdateError(Path("init"), Path(expected), Path(actual));
  }

  /// CTC's labels for the runs of the alignments, and their names as a transcript.
  void WriteLabels() {
    std::string text;
    for (const auto& [key, ids] : SequentialReader<std::vector<int>>("ark:" + Path("train.ali"))) {
      text += key;
      for (size_t t = 0; t < ids.size(); ++t) {
        if (t == 0 || ids[t] != ids[t - 1]) text += fmt::format(" p{}", ids[t]);
      }
      text += "\n";
    }
    WriteFile("text", text);
    Succeed(
        "for i in 0 1 2 3 4; do echo p$i p$i; done >lexicon && hmm-init --ctc lexicon hmm && "
        "text-to-labels hmm lexicon ark:text ark:labels");
  }
};

// In 300 rows, a GPU's blocks take one or two each.
TEST_P(TrainingMethodsTest, LayerNormsThatAreFirstFrozenOrLearningFollowThePlainPath) {
  Initialize("layernorm,tanh:70,layernorm,tanh:66,layernorm,softmax:5");
  Succeed("nnet-set-learnrate --components=4 --coef=0 init init");
  const std::string flags = "--precision=fp32 --learn-rate=0.001 --minibatch-size=300 ";
  Train(flags + "--use-gpu=no --fuse=false", "plain");
  Train(flags, "fused");
  EXPECT_LT(ErrorOf("fused", "plain"), 1e-3);
}

TEST_P(TrainingMethodsTest, FastPathsFollowThePlainOneOnTheCpu) {
  Initialize("relu:70,layernorm,blstm:12/8,relu:66,softmax:5");
  // With so large an epsilon, no rounding decides the sign of a step.
  const std::string common =
      "--optimizer=adamw --adam-epsilon=1 --learn-rate=0.003 --lr-schedule=cosine --max-iters=3 "
      "--warmup-steps=2 --label-smoothing=0.1 --freq-masks=1 --time-masks=2 --num-streams=3 "
      "--frame-subsampling-factor=2 ";
  for (const std::string& flags : {common, common + "--clip-norm=0.2 "}) {
    Train(flags + "--use-gpu=no --precision=fp32 --fuse=false", "plain");
    const std::string log = Train(flags + "--precision=fp32", "fused");
    EXPECT_THAT(log, AllOf(HasSubstr("\nSpecAugment "), HasSubstr("\nAdvanceRate "),
                           HasSubstr("\nDiffLayerNorm+DiffRelu "),
                           HasSubstr("rate of 0.0015 and falling")));
    EXPECT_LT(ErrorOf("fused", "plain"), 1e-3) << flags;
    if (!HasMixed()) continue;
    EXPECT_THAT(Train(flags + "--precision=mixed", "mixed"),
                HasSubstr(FusesMixed() ? "AddMatMat+AddVecToRows+Relu" : "\nAddVecToRows+Relu"));
    EXPECT_LT(ErrorOf("mixed", "plain"), 0.15) << flags;  // values cross the ReLUs' corners
    Train(flags + "--precision=mixed", "again");
    EXPECT_TRUE(ReadFile("again") == ReadFile("mixed"));
  }
}

TEST_P(TrainingMethodsTest, LfMmiUnderMuonFollowsThePlainPathRepeatsAndResumes) {
  WriteLabels();
  Succeed(
      "hmm-init --lfmmi lexicon hmm && make-denominator --lexicon=lexicon hmm ark:text den && "
      "make-numerators --lexicon=lexicon hmm ark:text ark:num");
  Initialize("tanh:64,tanh:64,head:output,linear:42,head:output-xent,softmax:42");
  const std::string flags =
      "--objective-function='output=0.5*lfmmi-flat-start,output-xent=0.1*xent' --denominator=den "
      "--optimizer=muon --adam-epsilon=1 --num-streams=3 --channel-db=3 --drift-db=2 "
      "--reverb-probability=0.5 --noise-probability=0.5 --boost=0.2 --max-iters=3 ";
  Train(flags + "--use-gpu=no --precision=fp32 --fuse=false", "plain", "ark:num");
  EXPECT_THAT(Train(flags + "--precision=fp32", "fused", "ark:num"),
              AllOf(HasSubstr("\nDenominatorPaths "), HasSubstr("\nStackedProducts "),
                    HasSubstr("\nDistortSpectrum ")));
  EXPECT_LT(ErrorOf("fused", "plain"), 5e-3);
  if (!HasMixed()) return;
  Train(flags + "--precision=mixed", "mixed", "ark:num");
  EXPECT_LT(ErrorOf("mixed", "plain"), 0.3);  // Muon raises the directions that are mere rounding
  Train(flags + "--precision=mixed --checkpoint-dir=saved --max-iters=1", "again", "ark:num");
  EXPECT_THAT(Train(flags + "--precision=mixed --checkpoint-dir=saved", "again", "ark:num"),
              HasSubstr("Resuming"));
  EXPECT_TRUE(ReadFile("again") == ReadFile("mixed"));
}

TEST_P(TrainingMethodsTest, AClipThatIsNeverReachedChangesNothing) {
  Succeed(R"(nnet-initialize net:1,embed:9/6,tanh:7,softmax:5 init &&
             printf 'u [\n1\n8\n1\n3 ]\n' >ids && echo u 0 4 2 1 >ali)");
  for (const char* rule : {"sgd", "adamw"}) {
    Succeed(fmt::format(
        "for clip in 0 1000; do nnet-train {} --precision=fp32 --optimizer={} --clip-norm=$clip "
        "--max-iters=3 ark:ids ark:ali init clip$clip; done",
        GpuFlag(), rule));
    EXPECT_LT(ErrorOf("clip1000", "clip0"), 1e-4) << rule;
  }
}

TEST_P(TrainingMethodsTest, WritesTheMeanOfTheLastModels) {
  Initialize("relu:20,softmax:5");
  Train("--learn-rate=0.001 --max-iters=2", "second");
  Train("--learn-rate=0.001 --max-iters=3", "third");
  Train("--learn-rate=0.001 --max-iters=3 --average-last=2", "mean");
  const std::vector<Matrix> third = ReadParameters(Path("third"));
  std::vector<Matrix> expected = ReadParameters(Path("second"));
  for (size_t p = 0; p < third.size(); ++p) {
    for (size_t i = 0; i < third[p].values().size(); ++i)
      expected[p].values()[i] = (expected[p].values()[i] + third[p].values()[i]) / 2;
  }
  EXPECT_EQ(ReadParameters(Path("mean")), expected);
  Train(
      "--learn-rate=0.001 --max-iters=3 --average-last=2 --keep-lr-iters=3 "
      "--cv-features=ark:train.feats --cv-targets=ark:train.ali",
      "newbob");
  EXPECT_EQ(ReadParameters(Path("newbob")), expected);
}

TEST_P(TrainingMethodsTest, SubsamplingComesAfterTheTransform) {
  Initialize("blstm:6,softmax:5");
  const auto forward = [&](std::string_view flags) {
    return fmt::format("nnet-forward {} --precision=fp32 --num-streams=3 {}", GpuFlag(), flags);
  };
  const std::string thin = "--feature-transform=transform --frame-subsampling-factor=3";
  // An utterance's first line has its key, and its last one a bracket.
  Succeed(R"(nnet-forward transform ark:train.feats ark,t:- | awk '/\[/ { t = 0; print; next }
      { ends = sub(/]/, "") } t++ % 3 == 0; ends { print "]" }' | )" +
          forward("init ark:- ark:expected && ") +
          forward(thin + " init ark:train.feats ark:thin") + " && " +
          forward(thin + " --repeat-frames init ark:train.feats ark:repeated"));
  EXPECT_LT(TableError(Path("thin"), Path("expected")), 1e-4);

  RandomAccessReader<Matrix> steps("ark:" + Path("thin"));
  RandomAccessReader<Matrix> repeated("ark:" + Path("repeated"));
  const Matrix few = steps.Take("u01").value_or(Matrix());
  const Matrix many = repeated.Take("u01").value_or(Matrix());
  ASSERT_EQ(many.rows(), 7);
  for (int t = 0; const int nearest : {0, 0, 1, 1, 1, 2, 2})
    EXPECT_EQ(many(t++, 0), few(nearest, 0));

  // Validation scores the same frames against their own targets.
  const std::string log = Train("--cross-validate --precision=fp32 " + thin, "");
  double loss = 0;
  int frames = 0;
  RandomAccessReader<std::vector<int>> alignments("ark:" + Path("train.ali"));
  for (const auto& [key, y] : SequentialReader<Matrix>("ark:" + Path("thin"))) {
    const std::vector<int> ids = alignments.Take(key).value_or(std::vector<int>());
    for (int t = 0; t < y.rows(); ++t, ++frames) loss -= std::log(y(t, ids.at(size_t{3} * t)));
  }
  EXPECT_NEAR(LastNumberAfter(log, "AvgLoss:"), loss / frames, 1e-4);
}

TEST_P(TrainingMethodsTest, CtcLearnsLabelsWithoutTheirTimes) {
  WriteLabels();
  Initialize("relu:32,softmax:6");
  const std::string log = Train(
      "--objective-function=ctc --optimizer=adamw --learn-rate=0.02 --num-streams=2 --max-iters=25",
      "ctc", "ark:labels");
  EXPECT_THAT(log, AllOf(HasSubstr("(Ctc)"), HasSubstr("\nCtcPaths "), HasSubstr("\nDiffCtc ")));
  Succeed(
      "nnet-forward --no-softmax --feature-transform=transform ctc ark:train.feats ark:scores && "
      "make-grammar --kind=loop lexicon - | make-graph hmm lexicon - graph");
  const std::string greedy = Succeed("decode-greedy hmm ark:scores ark,t:- | tee greedy").out;
  EXPECT_LT(LastNumberAfter(Succeed("score-words ark:text ark:greedy").out, "%WER"), 10);
  // A loop of phones allows every path, so it changes nothing once its costs don't count.
  EXPECT_EQ(Succeed("decode-words --acoustic-scale=1000 graph ark:scores ark,t:-").out, greedy);
}

TEST_P(TrainingMethodsTest, RefusesWhatItWouldIgnoreOrGetWrong) {
  WriteLabels();
  Initialize("softmax:6");
  const std::string ctc = "--objective-function=ctc ";
  const std::vector<std::array<std::string, 3>> cases = {
      {"--optimizer=adam", "train.ali", "expected auto|sgd|adamw"},
      {"--weight-decay=0.1", "train.ali", "need --optimizer=adamw"},
      {"--optimizer=adamw --momentum=0.9", "train.ali", "AdamW has --adam-beta1"},
      {"--optimizer=adamw --adam-beta2=1", "train.ali", "between 0 and 1"},
      {"--lr-schedule=cosine --max-iters=1", "train.ali", "two iterations or more"},
      {"--lr-schedule=newbob", "train.ali", "need --cv-features"},
      {"--average-last=2", "train.ali", "the 1 iteration(s)"},
      {"--label-smoothing=1", "train.ali", "must be in [0, 1)"},
      {"--time-mask-width=3", "train.ali", "needs --time-masks"},
      {"--channel-db=-1", "train.ali", "from 0 to 100"},
      {"--frame-subsampling-factor=101", "train.ali", "from 1 to 100"},
      {ctc, "train.ali", "Is this an alignment?"},
      {ctc, "train.post", "no posteriors"},
      {ctc + "--batching=frames", "labels", "whole utterances"},
      {ctc + "--label-smoothing=0.1", "labels", "is for cross-entropy"},
      {ctc + "--frame-weights=ark:w", "labels", "no --frame-weights"},
      {ctc + "--frame-subsampling-factor=9", "labels", "frames, but the model gets 12"},
  };
  for (const auto& [flags, targets, message] : cases)
    EXPECT_THAT(Failure(Command(flags, "model", "ark:" + targets)), HasSubstr(message)) << flags;
  EXPECT_FALSE(Exists("model"));
}

DOPPIO_ON_ALL_DEVICES(TrainingMethodsTest);

}  // namespace
}  // namespace doppio

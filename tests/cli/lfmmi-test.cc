// Training by LF-MMI, from audio to words.
#include "cli/tone-corpus.h"

namespace doppio {
namespace {

using testing::HasSubstr;

class LfMmiRecipeTest : public ToneCorpusTest {
 protected:
  CommandResult Train(const std::string& model = "tdnnf") const {
    WriteCorpus(50);
    return Succeed(
        SmallRecipe("--model " + model,
                    "layers=tdnn:32,subsample:3,tdnnf:32/16 head= scales=1 pdfs=20; "
                    "train_options+=(--learn-rate=0.01 --num-streams=4 --max-iters=20)"));
  }

  /// A command in the work folder, where $feats are train's and $units has LF-MMI's files.
  static std::string InWork(std::string_view command) {
    return fmt::format(R"(cd my\ work && source ../egs/steps/common.sh &&
        feats=$(normalised_feats data-fbank/train) units=exp/biphones && {})",
                       command);
  }
};

TEST_F(LfMmiRecipeTest, CrossEntropyLearnsOnTheSameHmms) {
  EXPECT_THAT(Train("tdnnf-xent").out, HasSubstr("on test: 0.00% [ 0 / 45,"));
  EXPECT_EQ(Trim(Succeed(InWork("echo u 0 1 1 1 1 2 3 | ali-retie $units/untied.hmm "
                                "$units/untied.hmm ark:- ark,t:-"))
                     .out),
            "u 0 0 0 1 1 2 2");
}

TEST_F(LfMmiRecipeTest, TheNetworksSizeFollowsTheHours) {
  const auto facts = [&](const std::string& model, int hours) {
    WriteFile("data-fbank/train/utt2num_frames", fmt::format("u {}\n", hours * 360000));
    return Succeed("model=" + model + R"( normalisation= && source "$SOURCE/egs/steps/recipe.sh" &&
        choose_model && size_tdnnf && all=$(all_layers 9) &&
        nnet-initialize "net:40,$all" - | nnet-info - | grep -o '.*-context .*' && echo "$head")")
        .out;
  };
  EXPECT_EQ(facts("tdnnf", 5), "left-context 22\nright-context 22\nprefinal:512/192\n");
  EXPECT_EQ(facts("tdnnf", 6), "left-context 28\nright-context 28\nprefinal:768/192\n");
  EXPECT_EQ(facts("tdnnf-wide", 6), "left-context 52\nright-context 52\nprefinal:1024/192\n");
}

TEST_F(LfMmiRecipeTest, ASpeakersMeanMakesTheVolumeNoMatter) {
  EXPECT_THAT(Train("tdnnf-wide").out, HasSubstr("on test: 0.00%"));
  Vector quiet = Say("db cad ab bc bc db ab cad", kRate, 99);
  for (float& sample : quiet) sample /= 8;
  WriteFile("new", WavFormat{.rate = kRate}.File(quiet));
  EXPECT_EQ(
      Succeed(R"(egs/steps/transcribe.sh --prior-frames 0 my\ work/recogniser/tdnnf-wide new)").out,
      "db cad ab bc bc db ab cad\n");
  EXPECT_THAT(Failure(Recipe("--normalisation mean")), HasSubstr("speaker, speaker-mean or fixed"));
}

TEST_F(LfMmiRecipeTest, ACpuSaysHowLongTheDefaultModelWillTake) {
  WriteCorpus(20);
  const CommandResult result = Succeed(R"(cp -r "$SOURCE/egs" . &&
      sed -i '$i train_options+=(--max-iters=9000000); run_lexicon_stage() { exit 0; }' egs/template/run.sh &&
      egs/template/run.sh --corpus 'my corpus' --work work --rate 8000 --use-gpu no)");
  EXPECT_THAT(result.err, testing::ContainsRegex("about [0-9]+ hours on this CPU. --model dnn is"));
}

TEST_F(LfMmiRecipeTest, TheEstimateCountsThePaddingOfLastChunks) {
  WriteFile("data-fbank/train/utt2num_frames", "a 150\nb 151\nc 30\n");
  EXPECT_EQ(Succeed(R"(source "$SOURCE/egs/steps/tdnnf.sh" && padded_outputs 50)").out, "200\n");
}

TEST_F(LfMmiRecipeTest, RefusesOneIterationOfTheCosineScheduleAtOnce) {
  WriteCorpus(20);
  EXPECT_THAT(Failure(R"(cp -r "$SOURCE/egs" . &&
      sed -i '$i train_options+=(--max-iters=1)' egs/template/run.sh &&
      egs/template/run.sh --corpus 'my corpus' --work work --rate 8000)"),
              testing::AllOf(HasSubstr("raise --max-iters"), testing::Not(HasSubstr("Stage 1"))));
}

TEST_F(LfMmiRecipeTest, LearnsFromAlignmentsAndFromTranscriptsAlone) {
  EXPECT_THAT(Train().out, HasSubstr("on test: 0.00% [ 0 / 45,"));
  WriteFile("new", WavFormat{.rate = kRate}.File(Say("db cad ab bc bc db ab cad", kRate, 99)));
  EXPECT_EQ(Succeed(R"(egs/steps/transcribe.sh --ctm ctm my\ work/recogniser/tdnnf new)").out,
            "db cad ab bc bc db ab cad\n");
  EXPECT_GT(ParseNumber<float>(Succeed("awk 'END { printf $3 }' ctm").out), 1.5);
  // With fixed statistics and a finite context, the start of an utterance scores the same without
  // its end, and so do its chunks.
  EXPECT_EQ(
      Succeed(
          InWork(R"sh(model=recogniser/tdnnf && head -n 1 data-fbank/test/feats.scp >whole.scp &&
      sed 's/$/[0:59]/' whole.scp >start.scp && for run in whole start 'whole --chunk-size=9'; do
        read -r list option <<<"$run"
        write_scores $model data-fbank/test $list.scp ark,t:- $option | sed -n 2,16p |
          awk '{ for (i = 1; i <= NF; ++i) sum += $i * $i } END { printf "%.4g\n", sum }'
      done | uniq -c | awk '{ print $1, ($2 > 0) }')sh"))
          .out,
      "3 1\n");

  EXPECT_THAT(Succeed(InWork(R"sh(hmm=$units/untied.hmm text=ark:data-fbank/train/text &&
      make-denominator --lexicon=lang/lexicon.txt $hmm $text flat.fst &&
      make-numerators --lexicon=lang/lexicon.txt $hmm $text ark:flat.num &&
      nnet-initialize "net:23,tdnn:32,subsample:3,tdnn:32,linear:$(hmm-to-dim $hmm)" flat.nnet &&
      nnet-train --objective-function=lfmmi-flat-start --denominator=flat.fst --optimizer=adamw \
        --learn-rate=0.01 --max-iters=15 --num-streams=2 "$feats" ark:flat.num flat.nnet flat.nnet &&
      make-graph $hmm data/lexicon.txt data/lm.arpa flat.graph &&
      nnet-forward flat.nnet "$(normalised_feats data-fbank/test)" ark:- |
        decode-words flat.graph ark:- ark:- | score-words ark:data/test/text ark:-)sh"))
                  .out,
              HasSubstr("%WER 0.00"));

  EXPECT_THAT(Succeed(InWork(R"sh(hmm=$units/untied.hmm && nnet-forward flat.nnet "$feats" ark:- |
      align-words --lfmmi-hmms=$hmm $hmm lang/lexicon.txt ark:data-fbank/train/text ark:- ark:- |
      hmm-tie --num-pdfs=16 $hmm "$feats" ark:- regrown.hmm)sh"))
                  .err,
              HasSubstr("Made 16 pdfs"));

  // Newbob goes on below a loss of 0.
  const std::string log = Succeed(InWork(R"sh(
      nnet-initialize "net:23,tdnn:32,subsample:3,tdnn:32,linear:$(hmm-to-dim $units/untied.hmm)" again.nnet &&
      nnet-train --objective-function=lfmmi-flat-start --denominator=flat.fst --optimizer=adamw --learn-rate=0.003 \
        --num-streams=2 --cv-features="$feats" --cv-targets=ark:flat.num "$feats" ark:flat.num again.nnet again.nnet)sh"))
                              .err;
  EXPECT_THAT(log, testing::ContainsRegex("accepted, with a validation loss of -.*Iteration "
                                          "[0-9]+: training at a rate of 0.003\n"));
  EXPECT_THAT(log, testing::Not(HasSubstr("Overfitting")));

  // Any number of threads gives the same model.
  const std::string train =
      R"(nnet-train --objective-function='output=lfmmi,output-xent=0.1*xent' --use-gpu=no \
      --denominator=$units/den.fst --num-streams=20 --max-iters=2 )";
  const std::string files = R"( "$feats" ark:$units/train.num exp/tdnnf/init.nnet )";
  Succeed(InWork(train + "--num-threads=1" + files + "one && " + train +
                 "--num-threads=3 --checkpoint-dir=saved" + files + "three && cmp one three"));
  EXPECT_THAT(Failure(InWork(
                  "make-denominator --lexicon=lang/lexicon.txt $units/final.hmm ark:data/dev/text "
                  "$units/den.fst && " +
                  train + "--checkpoint-dir=saved" + files + "three")),
              HasSubstr("--denominator was 'a graph with the checksum"));

  const std::string check =
      "nnet-check --objective-function=lfmmi-flat-start --denominator=flat.fst ";
  const std::vector<std::pair<std::string, std::string>> mistakes = {
      {check + "\"$feats\" ark:$units/train.num flat.nnet 1>&2",
       "from an alignment, so its criterion is lfmmi"},
      {check + "\"$feats\" ark:exp/mono/ali flat.nnet 1>&2", "LF-MMI needs numerators"},
      {check + "--frame-subsampling-factor=30 \"$feats\" ark:flat.num flat.nnet 1>&2",
       "utterance u00: it would be skipped"},
      {check + "--denominator=$units/den.fst \"$feats\" ark:flat.num flat.nnet",
       "the graph is for 20 pdfs"},
      {check + "--denominator=flat.graph \"$feats\" ark:flat.num flat.nnet", "flat.graph"},
      {check + "--objective-function=lfmmi \"$feats\" ark:$units/train.num flat.nnet 1>&2",
       "make both from the same HMMs"},
      {train + "--boost=2" + files + "out", "error: --boost must be from 0 to 1"},
      {"nnet-train --objective-function=lfmmi" + files + "out", "needs --denominator"},
      {"nnet-train --objective-function=lfmmi --denominator=$units/den.fst" + files + "out",
       "needs a linear output"},
      {"nnet-train --objective-function=output-xent=xent --denominator=flat.fst" + files + "out",
       "are for LF-MMI"},
      {train + "--batching=frames" + files + "out", "chunks or whole utterances"}};
  for (const auto& [command, message] : mistakes)
    EXPECT_THAT(Failure(InWork(command)), HasSubstr(message)) << command;
  EXPECT_THAT(Failure(InWork(train + "--learn-rate=1000" + files + "out")), HasSubstr("diverged"));
}

}  // namespace
}  // namespace doppio

// What the nnet programs make of input that is odd or wrong.
#include "base/text.h"

#include "cumatrix/ops/randomize.h"
#include "support/matrices.h"
#include "support/sandbox.h"
#include "support/training-data.h"

namespace doppio {
namespace {

using testing::HasSubstr;

// A sanitizer reserves terabytes of addresses.
class TrainingInputTest : public SandboxTest {
 protected:
  TrainingInputTest() {
    WriteFile("feats", "a [ 1 2\n 3 4 ]\nb [ 5 6\n 7 8\n 9 0 ]\n");
    WriteFile("ali", "a 0 1\nb 2 1 0\n");
    Succeed("nnet-initialize net:2,softmax:3 init");
  }

  static std::string Command(const std::string& arguments) {
    return "nnet-train --use-gpu=no " + arguments + " init out";
  }

  std::string Trained(const std::string& arguments) {
    Succeed(Command(arguments));
    return ReadFile("out");
  }

  /// Expects an error with all these parts, which leaves the old output alone.
  template <typename... Parts>
  void ExpectRefused(const std::string& arguments, const Parts&... parts) {
    WriteFile("out", "old");
    const std::string log = Failure(Command(arguments));
    EXPECT_THAT(log.substr(log.rfind(": error: ")), testing::AllOf(HasSubstr(parts)...));
    EXPECT_EQ(ReadFile("out"), "old");
  }
};

TEST_F(TrainingInputTest, AlignmentsAndPosteriorsInAnyOrderTrainTheSameModel) {
  WriteFile("post", "b [ 2 0.3 2 1 ] [ 1 1 ] [ 0 1 ]\r\n\r\na [ 0 1 ] [ 1 1 ]");
  const std::string from_alignments = Trained("ark:feats ark:ali");
  EXPECT_NE(from_alignments, ReadFile("init")) << "less than a batch is trained on too";
  EXPECT_EQ(Trained("ark:feats ark:post"), from_alignments);
}

TEST_F(TrainingInputTest, TheTableDecidesWhetherZerosAreLabelsOrEmptyFrames) {
  using namespace std::string_literals;
  const auto cells = [](std::initializer_list<int> values) {
    std::string bytes = " \0B"s;
    for (const int value : values)
      bytes += '\4' + std::string(reinterpret_cast<const char*>(&value), 4);
    return bytes;
  };
  constexpr int kOne = 0x3f800000;
  WriteFile("binary.ali", "a" + cells({2, 0, 0}) + "b" + cells({3, 2, 1, 0}));
  WriteFile("binary.post", "a" + cells({2, 0, 0}) + "b" + cells({3, 1, 2, kOne, 0, 0}));
  WriteFile("text.ali", "a 0 0\nb 2 1 0\n");
  WriteFile("text.post", "a [ ] [ ]\nb [ 2 1 ] [ ] [ ]\n");
  EXPECT_EQ(Trained("ark:feats ark:binary.ali"), Trained("ark:feats ark:text.ali"));
  EXPECT_EQ(Trained("ark:feats ark:binary.post"), Trained("ark:feats ark:text.post"));
}

TEST_F(TrainingInputTest, SummaryCountsWhatWasTrimmedOrSkipped) {
  WriteFile("feats",
            ReadFile("feats") + "c [ ]\nd [ 1 1 ]\ne [ 1 1 ]\nf [ 1 1\n 1 1\n 1 1\n 1 1 ]\n");
  WriteFile("ali", "a 0\nb 2 1 0\nc\ne 0 0 0 0 0 0\nf 1 1 1 1\n");
  const std::string log =
      Succeed(Command("--max-skipped=0.7 --max-frames=3 ark:feats ark:ali")).err;
  EXPECT_THAT(log, HasSubstr("Done 2 files, 1 with no tgt_mats, 3 with other errors. 1 trimmed "
                             "within --length-tolerance (a); 1 skipped without targets (d); 1 "
                             "skipped for a difference in length (e); 1 skipped without frames "
                             "(c); 1 skipped as longer than --max-frames (f)."));
  EXPECT_THAT(log, testing::ContainsRegex("[ \n]4 frames in "));
}

TEST_F(TrainingInputTest, KaldisNameToleratesMoreSkipsThanOurs) {
  WriteFile("ali", "a 0 1\n");
  ExpectRefused("ark:feats ark:ali", "1 of 2 utterances", "--max-skipped=0.1", "(b)");
  Succeed("nnet-train-frmshuff --use-gpu=no ark:feats ark:ali init out");
}

TEST_F(TrainingInputTest, BadTargetsAreNamed) {
  WriteFile("ali", "a 0 1\nb 2 3 0\n");
  ExpectRefused("ark:feats ark:ali", "ali, utterance b", "frame 1", "label 3", "3 outputs",
                "ali-to-pdf");
  WriteFile("ali", "a -1 1\nb 2 1 0\n");
  ExpectRefused("ark:feats ark:ali", "utterance a", "frame 0", "label -1");
  WriteFile("ali", "x 0 1\n");
  ExpectRefused("ark:feats ark:ali", "none of 2 utterances", "(a, b)");
  WriteFile("ali", "a [ ] [ ]\nb [ ] [ ] [ ]\n");
  ExpectRefused("ark:feats ark:ali", "no frame has", "target");
}

TEST_F(TrainingInputTest, BadFeaturesAreNamed) {
  WriteFile("feats", "a [ 1 2\n 3 4 ]\nb [ 5\n 7\n 9 ]\n");
  ExpectRefused("ark:feats ark:ali", "feats, utterance b", "1 values", "takes 2");
  EXPECT_THAT(Failure("nnet-forward init ark:feats ark:out"), HasSubstr("--feature-transform"));
  WriteFile("feats", "a [ 1 2\n inf 4 ]\n");
  ExpectRefused("ark:feats ark:ali", "utterance a", "frame 1, column 0 is inf");
  EXPECT_THAT(Failure("nnet-forward init ark:feats ark:out"), HasSubstr("frame 1, column 0"));
  WriteFile("feats", "");
  ExpectRefused("ark:feats ark:ali", "no utterances", "feats");
  EXPECT_THAT(Failure("nnet-forward init ark:feats ark:out"), HasSubstr("no utterances"));
  EXPECT_EQ(ReadFile("out"), "old");
}

TEST_F(TrainingInputTest, BadWeightsAreNamed) {
  WriteFile("weights", "a [ 1 1 ]\nb [ 1 -2 1 ]\n");
  ExpectRefused("--frame-weights=ark:weights ark:feats ark:ali", "utterance b", "weight 1 is -2");
}

TEST_F(TrainingInputTest, AFailingPipeFailsTheRunEvenIfItGaveAllTheData) {
  ExpectRefused("'ark:(cat feats; exit 3) | cat |' ark:ali", "cat feats", "3");
  ExpectRefused("ark:feats 'ark:cat ali; exit 4 |'", "cat ali", "4");
  EXPECT_THAT(Failure("nnet-info 'cat init; exit 5 |'"), HasSubstr("status 5"));
}

TEST_F(TrainingInputTest, APassThatGetsLessThanTheLastFailsTheRun) {
  const std::string data = "--max-iters=2 'ark:mkdir once && cat feats || sed 2q feats |' ark:ali";
  ExpectRefused(data, "gave 1 usable utterances, but 2 the last time");
  Succeed("rmdir once && " + Command("--require-same-data=false " + data));
}

TEST_F(TrainingInputTest, CachedFeaturesAreReadOnceAndGiveTheSameModel) {
  const std::string train =
      R"(nnet-train --use-gpu=no --max-iters=3 --lr-schedule=cosine --cv-targets=ark:ali \
      --cv-features='ark:echo -n v >>runs; cat feats |' )";
  const std::string data = " 'ark:echo -n t >>runs; cat feats |' ark:ali init ";
  EXPECT_EQ(Succeed(train + data + "plain && cat runs").out, "tvtvtv");
  EXPECT_EQ(Succeed("rm runs && " + train + "--cache-size=1M" + data + "kept && cat runs").out,
            "tv");
  // There is room for one of the two.
  EXPECT_EQ(Succeed("rm runs && " + train + "--cache-size=0.0007M" + data + "half && cat runs").out,
            "tvvv");
  Succeed("cmp plain kept && cmp plain half");
  ExpectRefused("--cache-size=4 ark:feats ark:ali", "--cache-size", "such as 500M");
}

TEST_F(TrainingInputTest, FlagsThatCannotWorkAreRefused) {
  ExpectRefused("--max-iters=2 ark:- ark:ali", "ark:-", "only once");
  ExpectRefused("--cv-features=ark:feats ark:feats ark:ali", "--cv-targets", "together");
  ExpectRefused("--min-iters=2 ark:feats ark:ali", "newbob", "--cv-features");
  ExpectRefused("--cross-validate ark:feats ark:ali", "--cross-validate", "three arguments");
  ExpectRefused("--minibatch-size=-1 ark:feats ark:ali", "--minibatch-size", "positive");
  ExpectRefused("--profile=off --profile-json=j ark:feats ark:ali", "--profile-json", "off");
  ExpectRefused("--objective-function=ctx ark:feats ark:ali",
                "xent, mse, ctc, lfmmi, lfmmi-flat-start, mmi, mpe or multitask", "'ctx'");
}

TEST_F(TrainingInputTest, ModelsThatWouldTrainWronglyAreRefused) {
  Succeed("nnet-initialize net:2,splice:1,softmax:3 init");
  ExpectRefused("ark:feats ark:ali", "Splice", "--feature-transform");
  Succeed("nnet-initialize net:2,relu:3 init");
  ExpectRefused("ark:feats ark:ali", "ends in <ParametricRelu>", "Softmax");
  Succeed("nnet-initialize net:2,dropout:0.1 init");
  ExpectRefused("ark:feats ark:ali", "init", "nothing to train");
}

TEST_F(TrainingInputTest, SideOutputsNeverCostTheModel) {
  const std::string expected = Trained("ark:feats ark:ali");
  for (const std::string flag : {"'--profile-json=| cat >/dev/null; exit 3'", "--trace=/dev/full",
                                 "--profile-json=/dev/full", "--log-file=/dev/full"}) {
    WriteFile("out", "old");
    EXPECT_THAT(Failure(Command(flag + " ark:feats ark:ali")),
                testing::AnyOf(HasSubstr("No space left"), HasSubstr("status 3")));
    EXPECT_TRUE(ReadFile("out") == expected) << flag;
  }
  ExpectRefused("--profile-json=out ark:feats ark:ali", "--profile-json", "overwrite");
  ExpectRefused("--log-file=out ark:feats ark:ali", "--log-file", "overwrite");
  ExpectRefused("--log-file=- ark:feats ark:ali", "--log-file takes the name of a file");
  WriteFile("conf", "--utt-weights=ark:weights\n");
  ExpectRefused("--config=conf --log-file=weights ark:feats ark:ali", "overwrite ark:weights");
  EXPECT_THAT(Failure("copy-feats --write-num-frames=ark,t:feats ark:feats ark:copy"),
              HasSubstr("would overwrite feats, which is an input"));
}

TEST_F(TrainingInputTest, TheCheckJudgesModelsAsTheTrainerDoes) {
  Succeed(
      "nnet-initialize net:2,splice:1,softmax:3 spliced && nnet-check ark:feats ark:ali spliced");
  EXPECT_THAT(Failure("nnet-initialize net:2,linear:2 - | nnet-concat - <(echo '<KlHmm> 2 2 [ 1 "
                      "1\n 1 1 ]') init m;"
                      "nnet-check ark:feats ark:ali m"),
              HasSubstr("<KlHmm> passes no derivative on"));
}

TEST_F(TrainingInputTest, MasksAreRefusedForIdsInTheTransformToo) {
  WriteFile("feats", "a [ 1\n 0 ]\nb [ 2\n 2\n 1 ]\n");
  Succeed("nnet-initialize net:1,embed:3/2 table");
  ExpectRefused("--feature-transform=table --time-masks=1 ark:feats ark:ali", "spoil the ids");
}

TEST_F(TrainingInputTest, CommonSlipsGetTheirCure) {
  ExpectRefused("feats ark:ali", "put 'ark:' in front");
  ExpectRefused("ark:ali ark:feats", "ali, utterance a", "expected a matrix");
  EXPECT_THAT(Failure("nnet-train init ark:feats ark:ali out"), HasSubstr("swapped"));
  EXPECT_THAT(Failure("nnet-forward ark:feats init ark:out"), HasSubstr("order of the arguments"));
  Succeed("gzip -k ali && iconv -f UTF-8 -t UTF-16 ali >wide && tr '\\n' '\\r' <ali >mac");
  ExpectRefused("ark:feats ark:ali.gz", "'gunzip -c ali.gz |'");
  ExpectRefused("ark:feats ark:wide", "UTF-16", "iconv");
  ExpectRefused("ark:feats ark:mac", "mac, utterance a", "carriage return");
  ExpectRefused(R"("ark:tr '\n' '\r' <feats |" ark:ali)", "utterance a", "carriage return");
  ExpectRefused("--log-file=ali ark:feats ark:ali", "--log-file", "overwrite");
}

TEST_F(TrainingInputTest, PathsMayHaveSpacesAndKeysAnyLetters) {
  const std::string expected = Trained("ark:feats ark:ali");
  Succeed(
      "mkdir 'my data' && sed 's/^a/žluť/; s/^b/語/' ali >'my data/a li' && "
      "sed 's/^a/žluť/; s/^b/語/' feats | copy-feats ark:- 'ark,scp:my data/x.ark,my data/x.scp'");
  EXPECT_EQ(Trained("'--checkpoint-dir=my data/ž' 'scp:my data/x.scp' 'ark:my data/a li'"),
            expected);
}

TEST_F(TrainingInputTest, InputPastALimitIsRefusedInLittleMemory) {
  const auto expect_refused = [&](const std::string& command, const std::string& limit) {
    WriteFile("out", "old");
    EXPECT_THAT(Failure(MemoryCap(1000) + command), HasSubstr(limit));
    EXPECT_EQ(ReadFile("out"), "old");
  };
  const std::string endless = "yes | tr -d '\\n' |";
  expect_refused(fmt::format("copy-feats \"ark:{}\" ark:out", endless), "at most 4096 bytes");
  expect_refused(fmt::format("copy-feats \"scp:{}\" ark:out", endless), "at most 16777216 bytes");
  expect_refused(fmt::format("hmm-init \"{}\" out", endless), "at most 16777216 bytes");
  expect_refused("copy-feats --config=/dev/zero ark:feats ark:out", "at most 1048576 bytes");
  expect_refused("printf '%05000d feats' 0 | copy-feats scp:- ark:out", "at most 4096 bytes");
  expect_refused(R"(printf 'a \0BFM \4\0\0\1\0\4\0\0\1\0' | copy-feats ark:- ark:out)",
                 "2147483647");
  expect_refused(R"(printf 'a \0BFM \4\0\200\0\0\4\0\200\0\0' | copy-feats ark:- ark:out)",
                 "cut short");
  expect_refused(
      "yes '<ParallelComponent> 1 1 <NestedNnetCount> 1 <NestedNnet> 1' | nnet-copy - out",
      "at most 32 deep");
}

// That is less than OpenBLAS takes for one core.
TEST_F(TrainingInputTest, AProgramStartsInLittleMemory) {
  Succeed(MemoryCap(100) + "timeout 20 nnet-copy init copy");
  EXPECT_EQ(ReadFile("copy"), ReadFile("init"));
}

TEST_F(TrainingInputTest, TheCheckListsEveryProblemAndGoesOn) {
  EXPECT_EQ(Succeed("nnet-check ark:feats ark:ali init").out, "");
  EXPECT_THAT(Shell("(sed 1,2d feats; sed 2q feats) | nnet-check ark:- ark,s,cs:ali init").out,
              HasSubstr("'cs' promises"));
  EXPECT_THAT(
      Shell("echo $'a 0\\nb 0' | nnet-check --utt-weights=ark:- ark,bg:feats ark:ali init").out,
      HasSubstr("weight above 0"));
  WriteFile("feats", ReadFile("feats") + "c [ 1 nan ]\nd [ 1 ]\ne [ 1 1 ]\nf [ 1 1 ]\ng [ 1 1 ]\n");
  WriteFile("ali", "a 0\nb 2 7 0\nc 0\nc 1\nd 0\nf 0 0 0 0 0 0 0\ng 1\nz 1\n");
  Succeed(
      "copy-feats ark:- ark,scp:x.ark,x.scp <<<'g [ 1 1 ]' && "
      "awk '/^[a-f]/ { f = $1 \".mat\"; print $1, f; $1 = \"\" } /^g/ { exit } { print >f }' feats "
      ">scp && "
      "printf 'h absent\\ni\\n' | cat - x.scp >>scp");
  const CommandResult result = Shell("nnet-check scp:scp ark:ali init");
  EXPECT_EQ(result.status, 255);
  EXPECT_THAT(result.err,
              testing::AllOf(HasSubstr("2 utterances with 2 frames"), HasSubstr("8 problem")));
  EXPECT_THAT(
      Split(result.out, "\n"),
      testing::ElementsAre(
          HasSubstr("problem: ali: the key c occurs twice"),
          HasSubstr("note: scp, utterance a: it would be trimmed"),
          HasSubstr("ali, utterance b: frame 1 has the label 7"),
          HasSubstr("scp, utterance c: frame 0, column 1 is nan"),
          HasSubstr("utterance d: frames have 1 values"),
          HasSubstr("utterance e: it would be skipped without targets"),
          HasSubstr("utterance f: it would be skipped for a difference in length: 1 frames, 7"),
          HasSubstr("scp, line 7, utterance h: can't open absent"),
          HasSubstr("scp, line 8: expected a key and a file name"),
          HasSubstr("note: ali: 1 utterance(s) have targets but no features, such as z")));
}

TEST_F(TrainingInputTest, HeldOutDataHasItsOwnWeights) {
  WriteFile("weights", "a 1\nb 2\n");
  Succeed("sed 's/^[ab]/dev&/' feats > dev.feats && sed 's/^[ab]/dev&/' ali > dev.ali");
  const std::string flags =
      "--utt-weights=ark:weights --cv-features=ark:dev.feats --cv-targets=ark:dev.ali ";
  EXPECT_THAT(Succeed(Command(flags + "ark:feats ark:ali")).err, HasSubstr("The best model"));
  ExpectRefused(flags + "--cv-utt-weights=ark:weights ark:feats ark:ali", "without weights",
                "deva");
}

TEST_F(TrainingInputTest, AMissingFolderIsFoundBeforeTraining) {
  EXPECT_THAT(Failure("nnet-train ark:feats ark:ali init absent/out"),
              testing::AllOf(HasSubstr("absent/out"), testing::Not(HasSubstr("AvgLoss"))));
}

TEST_F(TrainingInputTest, AskingForAnAbsentGpuFailsUnlessTheVariableOverridesIt) {
  const std::string command =
      "CUDA_VISIBLE_DEVICES= nnet-train --use-gpu=yes ark:feats ark:ali init out";
  EXPECT_THAT(Failure(command), HasSubstr("a GPU was asked for"));
  EXPECT_THAT(Succeed("DOPPIO_USE_GPU=no DOPPIO_PRECISION=mixed OMP_NUM_THREADS=1 " + command).err,
              testing::ContainsRegex("Running on CPU \\(1 thread, [a-z0-9-]+\\), in mixed"));
}

TEST_F(TrainingInputTest, ATerminalGetsABarAndTheLogFileDoesNot) {
  WriteCorpus(Path("long"), {100, 100, 100}, 2, 3);
  const std::string screen =
      Succeed(
          "TERM=xterm script -qec \"nnet-train --use-gpu=no --log-file=log --max-iters=2 "
          "--randomizer-size=50 --minibatch-size=50 'ark:sleep 0.3; cat long.feats |' "
          "ark:long.ali init out\" /dev/null")
          .out;
  EXPECT_THAT(screen, testing::ContainsRegex("Iteration 2: \\[#* *\\] .*frames/s.* left"));
  EXPECT_THAT(ReadFile("log"),
              testing::AllOf(HasSubstr("Profile of iteration 2"), testing::Not(HasSubstr("\r"))));
}

TEST_F(TrainingInputTest, EveryProgramHasHelpWithAnExampleAndAVersion) {
  const std::string programs = Succeed("ls \"$DOPPIO_BIN\"").out;
  for (const std::string_view program : Split(programs)) {
    EXPECT_THAT(Succeed(fmt::format("{} --help", program)).err,
                testing::AllOf(HasSubstr("Usage:"), HasSubstr("Example"), HasSubstr("--config=")));
    EXPECT_THAT(Succeed(fmt::format("{} --version", program)).out, testing::StartsWith("doppio "));
  }
}

}  // namespace
}  // namespace doppio

// nnet-forward's batches, chunks and pipes, on each device.
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <ranges>

#include "io/table-reader.h"
#include "io/table-writer.h"
#include "nnet/inference.h"
#include "nnet/inference/batch-plan.h"
#include "support/device-fixture.h"
#include "support/matrices.h"

namespace doppio {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

using Table = std::vector<TableEntry<Matrix>>;

// Batches change only the order of sums. In mixed precision that can tip a value over to the next
// bfloat16, which is 0.8% away, and an utterance of one frame has few others to hide it among.
constexpr double kFp32Tolerance = 2e-5;
constexpr double kMixedTolerance = 1e-2;

class ForwardTest : public DeviceTest {
 protected:
  static constexpr int kDim = 5;

  void SetUp() override {
    DeviceTest::SetUp();
    if (IsSkipped()) return;
    WriteFeatures({0, 23, 1, 50, 7, 0, 14, 2, 50, 8, 31, 1, 6, 21, 0});
    // Two Splices, one of them lopsided, with a product between them.
    Succeed("nnet-initialize net:5,splice:2,tanh:6,delay:3,linear:15 transform");
  }

  /// The keys fall, so that neither they nor the lengths give the table's order.
  void WriteFeatures(const std::vector<int>& lengths) {
    TableWriter<Matrix> writer("ark:" + Path("feats"));
    int number = 999;
    for (const int length : lengths) {
      writer.Write(fmt::format("u{}", number),
                   length == 0 ? Matrix() : RandomMatrix(length, kDim, number));
      --number;
    }
    writer.Close();
  }

  /// The layers follow the transform. Logits show errors that a softmax would flatten.
  void MakeModel(std::string_view layers) {
    Succeed(fmt::format("nnet-initialize net:15,{},linear:11 model", layers));
  }

  std::string Program(std::string_view flags) const {
    return fmt::format("nnet-forward {} --precision=fp32 --feature-transform=transform {} model",
                       GpuFlag(), flags);
  }

  Table ReadTable(const std::string& name) const {
    Table table;
    for (auto& entry : SequentialReader<Matrix>("ark:" + Path(name))) table.push_back(entry);
    return table;
  }

  Table Forward(std::string_view flags, std::string_view features = "ark:feats") {
    Succeed(fmt::format("{} {} ark:out", Program(flags), features));
    return ReadTable("out");
  }

  /// Both must also have the keys and lengths of the features, in their order.
  void ExpectNear(const Table& actual, const Table& expected, double tolerance) const {
    const Table features = ReadTable("feats");
    ASSERT_EQ(actual.size(), features.size());
    ASSERT_EQ(expected.size(), features.size());
    for (size_t i = 0; i < features.size(); ++i) {
      ASSERT_EQ(actual[i].key, features[i].key);
      ASSERT_EQ(actual[i].value.rows(), features[i].value.rows());
      if (features[i].value.empty()) continue;
      EXPECT_LT(RelativeError(actual[i].value, expected[i].value), tolerance) << actual[i].key;
    }
  }

  /// Compares each variant with whole utterances, one at a time, in both precisions.
  void ExpectSameOutput(std::string_view layers, std::initializer_list<const char*> variants) {
    MakeModel(layers);
    for (const std::string& precision : Precisions()) {
      const Table alone = Forward("--num-streams=1 --precision=" + precision);
      for (const char* variant : variants) {
        SCOPED_TRACE(fmt::format("{} in {} with {}", layers, precision, variant));
        ExpectNear(Forward(fmt::format("{} --precision={}", variant, precision)), alone,
                   precision == "fp32" ? kFp32Tolerance : kMixedTolerance);
      }
    }
  }

  /// A row of the last run's --profile-json=json.
  nlohmann::json ProfileOf(std::string_view op) const {
    const nlohmann::json profile = nlohmann::json::parse(ReadFile("json"));
    for (const nlohmann::json& row : profile["ops"]) {
      if (row["name"] == op) return row;
    }
    Fail("the profile has no {}", op);
  }
};

TEST_P(ForwardTest, BatchesAgreeWithOneUtteranceAtATime) {
  for (const char* layers : {"sigmoid:19", "lstm:24/9,lstm:16", "blstm:24/9,blstm:16",
                             "splice:1,tanh:9,lstm:16,splice:2"}) {
    ExpectSameOutput(layers, {"--num-streams=3", "--num-streams=64"});
  }
}

TEST_P(ForwardTest, ChunksAgreeWithWholeUtterances) {
  for (const char* layers :
       {"sigmoid:19", "lstm:24/9,lstm:16", "tanh:9,splice:1,delay:-2,lstm:24/9"}) {
    ExpectSameOutput(layers, {"--chunk-size=1 --num-streams=4", "--chunk-size=7 --num-streams=1",
                              "--chunk-size=7 --num-streams=4", "--chunk-size=1000"});
  }
}

TEST_P(ForwardTest, TheTransformMayHoldAnLstm) {
  Succeed("nnet-initialize net:5,splice:1,lstm:16/15 transform");
  ExpectSameOutput("tanh:9", {"--num-streams=4", "--chunk-size=7 --num-streams=4"});
}

TEST_P(ForwardTest, TheLibraryRunsOneUtteranceAsTheProgramDoes) {
  MakeModel("lstm:24/9");
  Inference inference(device(), Nnet::Read(Path("model")),
                      {.feature_transform = Path("transform"), .chunk_size = 7});
  Table outputs = ReadTable("feats");
  for (auto& [key, matrix] : outputs) matrix = inference.Run(matrix);
  ExpectNear(outputs, Forward("--use-gpu=no --fuse=false"), kFp32Tolerance);
}

TEST_P(ForwardTest, AFeedForwardBatchHasNoPaddingAndNoCopyForEachUtterance) {
  MakeModel("sigmoid:19");
  const std::string log =
      Succeed(Program("--num-streams=64 --fuse=false --profile-json=json") + " ark:feats ark:out")
          .err;
  EXPECT_THAT(log, AllOf(HasSubstr("Done 15 files, 214 frames"), HasSubstr("waiting for data"),
                         HasSubstr("(writing output)")));
  EXPECT_EQ(ProfileOf("AddMatMat")["flops"], 2 * 214 * (25 * 6 + 6 * 15 + 15 * 19 + 19 * 11));
  EXPECT_EQ(ProfileOf("CopyFromMatH2D")["calls"], 3) << "features, and rows to gather and pack";
  EXPECT_EQ(ProfileOf("CopyFromMatD2H")["calls"], 2) << "the outputs, and their checks";
}

TEST_P(ForwardTest, RepeatedFramesGetTheNearestOutputAcrossChunks) {
  for (const char* layers : {"sigmoid:19", "lstm:24/9"}) {
    MakeModel(layers);
    for (const int factor : {2, 3, 4}) {
      const std::string flags = fmt::format(
          "--frame-subsampling-factor={} --chunk-size={} --num-streams=4", factor, 2 * factor);
      Table expected = Forward(flags);
      const Table repeated = Forward(flags + " --repeat-frames");
      ASSERT_EQ(repeated.size(), expected.size());
      for (size_t i = 0; i < expected.size(); ++i) {
        const Matrix steps = expected[i].value;
        Matrix& frames = expected[i].value = Matrix(repeated[i].value.rows(), steps.cols());
        for (int t = 0; t < frames.rows(); ++t) {
          const int nearest =
              std::ranges::min(std::views::iota(0, steps.rows()), {},
                               [&](int step) { return std::abs(step * factor - t); });
          std::ranges::copy(steps.Row(nearest), frames.Row(t).begin());
        }
      }
      ExpectNear(repeated, expected, kFp32Tolerance);
    }
  }
}

// Several groups of wide outputs. A GPU runs the larger chunks beside the copies of earlier ones.
TEST_P(ForwardTest, ASlowReaderGetsTheSameOutputsAsTheLibraryGivesOneByOne) {
  std::vector<int> lengths(24);
  for (int i = 0; int& length : lengths) length = ++i * 37 % 101;
  WriteFeatures(lengths);
  Succeed("nnet-initialize net:15,lstm:16,linear:4099 model");
  Succeed(Program("--num-streams=2 --chunk-size=40") + " ark:feats ark:- | (sleep 0.2; cat >out)");
  Inference inference(device(), Nnet::Read(Path("model")),
                      {.feature_transform = Path("transform"), .num_streams = 7});
  Table expected = ReadTable("feats");
  std::vector<Matrix> features;
  for (auto& [key, matrix] : expected)
    features.push_back(std::exchange(matrix, inference.Run(matrix)));
  ExpectNear(ReadTable("out"), expected, kFp32Tolerance);

  Table in_place = expected;
  for (size_t i = 0; const ConstMatrixView output : inference.RunAll(features))
    in_place[i++].value = Matrix(output);
  ExpectNear(in_place, expected, kFp32Tolerance);
}

TEST_P(ForwardTest, FindsOneInfiniteOutputAmongMany) {
  WriteFile("model", fmt::format("<Nnet> <Rescale> 1031 1031 [ {} ] </Nnet>",
                                 fmt::join(std::vector(1031, 1e30), " ")));
  Inference inference(device(), Nnet::Read(Path("model")), {.num_streams = 2, .chunk_size = 4});
  for (const auto& [row, col] : {std::pair(0, 0), {5, 700}, {8, 1030}}) {
    std::vector features(3, Matrix(9, 1031));
    features[1](row, col) = -1e30F;
    const auto fails = FailsWith(fmt::format("output {} of frame {} is -inf", col, row));
    EXPECT_THAT([&] { inference.Run(features[1]); }, fails);
    EXPECT_THAT([&] { inference.RunAll(features); }, fails);
  }
}

TEST_P(ForwardTest, InChunksALongerRecordingTakesNoMoreMemory) {
  MakeModel("lstm:24/9");
  // Memory is cleared when it is allocated, and in fp32 one stream has nothing else to clear.
  const auto allocated = [&](int frames) {
    WriteFeatures({frames});
    Forward("--chunk-size=20 --profile-json=json");
    return ProfileOf("SetZero")["bytes"];
  };
  EXPECT_EQ(allocated(100), allocated(1000));
}

TEST_P(ForwardTest, AFileGivesTheSameBytesHoweverFastItIsRead) {
  MakeModel("blstm:24/9");
  // Each line of this script starts a process, which is far slower than reading an archive.
  Succeed(R"(copy-feats ark:feats ark,scp:copy,scp &&
             awk '{ print $1, "copy-feats", $2, "- |" }' scp >slow)");
  Forward("--num-streams=3");
  const std::string fast = ReadFile("out");
  Forward("--num-streams=3", "scp:slow");
  EXPECT_TRUE(ReadFile("out") == fast);
}

TEST_P(ForwardTest, AResultLeavesWhileTheInputIsStillOpen) {
  MakeModel("lstm:24/9");
  WriteFeatures({23});
  Forward("");
  const size_t first_input = ReadFile("feats").size();
  const size_t first_output = ReadFile("out").size();
  WriteFeatures({23, 9, 0, 40});
  // The rest of the input is sent only once the whole first result has been read.
  Succeed(fmt::format(R"(set -e; mkfifo in results
                         timeout 100 {0} ark:- ark:- <in >results & program=$!
                         exec 3>in 4<results
                         head -c {1} feats >&3
                         timeout 60 dd bs={2} count=1 iflag=fullblock <&4 >piped
                         tail -c +$(({1} + 1)) feats >&3
                         exec 3>&-
                         cat <&4 >>piped
                         wait $program)",
                      Program("--num-streams=8"), first_input, first_output));
  ExpectNear(ReadTable("piped"), Forward("--num-streams=1"), kFp32Tolerance);
}

TEST_P(ForwardTest, AFailureEndsTheRunWhileTheInputIsStillOpen) {
  WriteFile("model", "<Nnet> <Tanh> 1 1 </Nnet>");
  const std::string log = Failure(
      fmt::format("mkfifo in; exec 3<>in; printf 'a [ -1 ]\\n' >&3; "
                  "timeout 60 nnet-forward {} --apply-log model ark:in ark:out; (($? == 124))",
                  GpuFlag()));
  EXPECT_THAT(log, HasSubstr("in, utterance a: output 0 of frame 0 is negative"));
}

TEST_P(ForwardTest, ErrorsNameTheFrameAndComeAfterTheResultsBeforeThem) {
  WriteFile("model", "<Nnet> <Tanh> 1 1 </Nnet>");
  const auto run = [&](std::string_view bad_value) {
    WriteFile("text", fmt::format("a [ 1 ]\nb [ 1\n 1\n 1\n {} ]\nc [ 1\n 1 ]\n", bad_value));
    const CommandResult result =
        Shell(fmt::format("nnet-forward {} --apply-log --num-streams=4 --chunk-size=2 model "
                          "ark:text ark,t:- | cat",
                          GpuFlag()));
    EXPECT_NE(result.status, 0);
    EXPECT_THAT(result.out, AllOf(testing::StartsWith("a "), Not(HasSubstr("c "))));
    return result.err;
  };
  EXPECT_THAT(run("nan"), HasSubstr("text, utterance b: frame 3, column 0 is nan"));
  EXPECT_THAT(run("-1"), AllOf(HasSubstr("text, utterance b: output 0 of frame 3"),
                               HasSubstr("outputs are not probabilities")));
}

TEST_P(ForwardTest, AnEmptyModelPassesUtterancesOfAnyWidth) {
  WriteFile("model", "<Nnet> </Nnet>");
  WriteFile("text", "a [ 1 2 ]\nb [ 3\n 4 ]\n");
  Succeed("nnet-forward --num-streams=4 " + GpuFlag() + " model ark:text ark:out");
  EXPECT_EQ(ReadTable("out").at(0).value, MakeMatrix({{1, 2}}));
  EXPECT_EQ(ReadTable("out").at(1).value, MakeMatrix({{3}, {4}}));
}

TEST_P(ForwardTest, RefusesWhatCannotRunInChunks) {
  const auto refusal = [&](std::string_view layers, std::string_view flags) {
    MakeModel(layers);
    return Failure(Program(flags) + " ark:feats ark:out");
  };
  EXPECT_THAT(refusal("blstm:24/9", "--chunk-size=7"),
              HasSubstr("one-directional model, but component 1 of the model is a <BlstmProj"));
  EXPECT_THAT(refusal("lstm:16,splice:1", "--chunk-size=7"),
              HasSubstr("<Splice> in front of the first LSTM, but component 2 of the model"));
  EXPECT_THAT(refusal("lstm:16", "--chunk-size=-1"), HasSubstr("--chunk-size: it can't be -1"));
  EXPECT_THAT(refusal("lstm:16", "--num-streams=-1"), HasSubstr("--num-streams can't be negative"));
}

TEST_P(ForwardTest, WarnsOfPriorFlagsWithoutCounts) {
  MakeModel("softmax:4");
  WriteFile("counts", "[ 1 2 3 4 5 6 7 8 9 10 11 ]");
  const auto log = [&](const std::string& flags) {
    return Succeed(Program("--prior-scale=0.5 --prior-floor=0.01 " + flags) + " ark:feats ark:out")
        .err;
  };
  EXPECT_THAT(log(""), AllOf(HasSubstr("--prior-scale changes nothing"),
                             HasSubstr("--prior-floor changes nothing")));
  EXPECT_THAT(log("--class-frame-counts=counts"), Not(HasSubstr("changes nothing")));
}

DOPPIO_ON_ALL_DEVICES(ForwardTest);

TEST(BatchPlanTest, GroupsByLengthWithinTheLimits) {
  const std::vector<int> lengths = {2, 30, 0, 10, 3, 4, 1};
  const auto plan = [&](int chunk_size, bool is_padded) {
    return PlanBatches(
        lengths, {.utterances = 4, .rows = 20, .chunk_size = chunk_size, .is_padded = is_padded});
  };
  EXPECT_THAT(plan(100, true),
              ElementsAre(ElementsAre(1), ElementsAre(3, 5), ElementsAre(4, 0, 6)));
  EXPECT_THAT(plan(100, false),
              ElementsAre(ElementsAre(1), ElementsAre(3, 5, 4, 0), ElementsAre(6)));
  EXPECT_THAT(plan(6, true), ElementsAre(ElementsAre(1, 3, 5), ElementsAre(4, 0, 6)));
}

}  // namespace
}  // namespace doppio

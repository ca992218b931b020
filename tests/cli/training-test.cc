// The trainers and nnet-forward as users run them, on each device.
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "io/codec.h"
#include "io/table-reader.h"
#include "support/device-fixture.h"
#include "support/matrices.h"
#include "support/training-data.h"

namespace doppio {
namespace {

using testing::HasSubstr;
using testing::Not;

class TrainingTest : public DeviceTest {
 protected:
  static constexpr int kFrames = 1523;

  void SetUp() override {
    DeviceTest::SetUp();
    if (IsSkipped()) return;
    WriteCorpus(Path("train"), {301, 7, 450, 222, 1, 542}, 13, 11);
    WriteCorpus(Path("dev"), {150, 133}, 13, 11, 2);
    Succeed(
        "nnet-initialize net:13,splice:1 splice && nnet-forward splice ark:train.feats ark:- | "
        "compute-cmvn-stats ark:- - | cmvn-to-nnet - - | nnet-concat splice - transform && "
        "nnet-initialize net:39,sigmoid:67,dropout:0.1,relu:35,linear:21,tanh:33,softmax:11 init");
  }

  /// Returns the log. Several chunks, a short last batch, and every kind of state.
  std::string Train(const std::string& flags, const std::string& model,
                    const std::string& features = "ark:train.feats") {
    return Succeed(fmt::format("nnet-train {} --feature-transform=transform --minibatch-size=50 "
                               "--randomizer-size=400 --learn-rate=0.002 --momentum=0.5 {} {} "
                               "ark:train.ali init {}",
                               GpuFlag(), flags, features, model))
        .err;
  }

  double ErrorOf(const std::string& actual, const std::string& expected) {
    return UpdateError(Path("init"), Path(expected), Path(actual));
  }

  std::vector<nlohmann::json> ReadJson(const std::string& name) {
    const std::string text = ReadFile(name);
    std::vector<nlohmann::json> lines;
    for (const std::string_view line : Split(text, "\n"))
      lines.push_back(nlohmann::json::parse(line));
    return lines;
  }
};

TEST_P(TrainingTest, FastPathsFollowThePlainOneOnTheCpu) {
  const std::string plain = Train("--use-gpu=no --precision=fp32 --fuse=false", "plain");
  const std::string fused = Train("--precision=fp32", "fused");
  EXPECT_THAT(plain, Not(HasSubstr("+")));
  EXPECT_THAT(fused, HasSubstr("Randomize+Splice+AddShift+Rescale"));
  EXPECT_THAT(fused, HasSubstr("AddVecToRows+Softmax+DiffXent+FindRowMaxId"));
  EXPECT_LT(ErrorOf("fused", "plain"), 1e-4);
  Train("--precision=fp32 --fuse=false", "unfused");
  EXPECT_LT(ErrorOf("unfused", "plain"), 1e-4);

  if (!HasMixed()) return;
  // bfloat16 rounds by up to 0.4%, and moves some values across the ReLU's corner.
  for (const char* flags : {"--precision=mixed", "--precision=mixed --fuse=false"}) {
    Train(flags, "mixed");
    EXPECT_THAT(ErrorOf("mixed", "plain"), testing::AllOf(testing::Gt(1e-4), testing::Lt(0.05)));
  }
  Train("--precision=tf32", "tf32");
  EXPECT_LT(ErrorOf("tf32", "plain"), 0.03);
}

TEST_P(TrainingTest, OneSeedGivesTheSameBytesWhateverTheProfile) {
  Train("--max-iters=2 --seed=5", "first");
  for (const char* flags : {"", "--profile=full", "--profile=off"}) {
    Train(fmt::format("--max-iters=2 --randomizer-seed=5 {}", flags), "again");
    EXPECT_TRUE(ReadFile("first") == ReadFile("again")) << flags;
  }
  Train("--max-iters=2 --seed=6", "other");
  EXPECT_FALSE(ReadFile("first") == ReadFile("other"));
}

TEST_P(TrainingTest, ProfileCountsEveryFrameAndAddsUpToTheWallTime) {
  const std::string log = Train("--max-iters=2 --profile-json=json", "out");
  EXPECT_THAT(log, HasSubstr("Profile of iteration 2"));
  const std::vector<nlohmann::json> lines = ReadJson("json");
  ASSERT_EQ(lines.size(), 2);
  for (const nlohmann::json& line : lines) {
    EXPECT_EQ(line["frames"], kFrames);
    EXPECT_GE(line["between_ops_s"], 0);
    double seconds =
        double{line["between_ops_s"]} + double{line["data_wait_s"]} - double{line["overlap_s"]};
    std::map<std::string, nlohmann::json> ops;
    int products = 0;
    double product_flops = 0;
    for (const nlohmann::json& op : line["ops"]) {
      seconds += double{op["seconds"]};
      ops[op["name"]] = op;
      if (!op["name"].get<std::string>().starts_with("AddMatMat")) continue;
      products += op["calls"].get<int>();
      product_flops += double{op["flops"]};
    }
    EXPECT_NEAR(seconds, line["wall_s"], 1e-9);
    // Three products for each layer, but no derivative for the input.
    constexpr int kWeights = 39 * 67 + 67 * 35 + 35 * 21 + 21 * 33 + 33 * 11;
    // A fused op adds a few FLOPs for each element that it writes.
    const double least_flops = 2.0 * kFrames * (3 * kWeights - 39 * 67);
    EXPECT_THAT(product_flops,
                testing::AllOf(testing::Ge(least_flops), testing::Le(1.04 * least_flops)));
    EXPECT_EQ(products, 31 * 14);
    EXPECT_LE(ops["CopyFromMatH2D"]["calls"], 3 * 4) << "three copies for each chunk";
  }
}

TEST_P(TrainingTest, AStalledPipeShowsAsWaitingForData) {
  Train("--profile-json=json", "out",
        "'ark:head -c 40000 train.feats; sleep 2; tail -c +40001 train.feats |'");
  EXPECT_GT(ReadJson("json").at(0)["data_wait_s"], 0.5);
}

TEST_P(TrainingTest, NewbobWritesTheBestModel) {
  const std::string log = Train(
      "--learn-rate=0.004 --max-iters=25 --cv-features=ark:dev.feats --cv-targets=ark:dev.ali "
      "--start-halving-impr=-1 --profile-json=json",
      "best");
  double least = 1e9;
  for (const nlohmann::json& line : ReadJson("json"))
    least = std::min(least, double{line["cv_loss"]});
  EXPECT_THAT(log, HasSubstr("rejected"));
  const std::string check = Succeed("nnet-train --cross-validate --feature-transform=transform " +
                                    GpuFlag() + " ark:dev.feats ark:dev.post best")
                                .err;
  EXPECT_NEAR(LastNumberAfter(check, "AvgLoss:"), least, 1e-4);
  EXPECT_GT(LastNumberAfter(check, "FRAME_ACCURACY >>"), 70) << "chance is 9%";
}

TEST_P(TrainingTest, ATransformThatCannotBeFusedTrainsAsItsOutputDoes) {
  Succeed(
      "nnet-initialize net:13,splice:2,tanh:13 front && nnet-concat front transform both && "
      "nnet-forward both ark:train.feats ark:transformed && nnet-copy "
      "--remove-last-components=3 transform empty");
  Train("--precision=fp32 --feature-transform=both", "inside");
  Train("--precision=fp32 --feature-transform=empty", "outside", "ark:transformed");
  EXPECT_LT(ErrorOf("inside", "outside"), 1e-4);
}

TEST_P(TrainingTest, ForwardAgreesWithThePlainPathOnTheCpu) {
  const auto forward = [&](const std::string& flags) {
    Succeed("nnet-forward --feature-transform=transform --apply-log " + flags +
            " init ark:train.feats ark:out");
    std::vector<Matrix> outputs;
    for (auto& [key, output] : SequentialReader<Matrix>("ark:" + Path("out")))
      outputs.push_back(output);
    return outputs;
  };
  const std::vector<Matrix> plain = forward("--fuse=false");
  ASSERT_EQ(plain.size(), 6);
  for (const std::string& precision : Precisions()) {
    const std::vector<Matrix> fused = forward(GpuFlag() + " --precision=" + precision);
    for (size_t i = 0; i < plain.size(); ++i)
      EXPECT_LT(RelativeError(fused.at(i), plain[i]), precision == "fp32" ? 1e-5 : 5e-3);
  }
}

TEST_P(TrainingTest, DivergenceIsAnErrorThatKeepsTheOldModel) {
  WriteFile("out", "old");
  Succeed("nnet-initialize net:13,3*linear:11 linear");
  EXPECT_THAT(
      Failure("nnet-train --objective-function=mse --learn-rate=10 --minibatch-size=16 " +
              GpuFlag() + " ark:train.feats ark:train.ali linear out"),
      testing::AllOf(HasSubstr("diverged"), HasSubstr("between steps"), HasSubstr("--learn-rate")));
  Succeed("nnet-initialize net:13,sigmoid:9,softmax:11 saturating");
  EXPECT_THAT(Failure("nnet-train --learn-rate=1e4 --minibatch-size=16 " + GpuFlag() +
                      " ark:train.feats ark:train.ali saturating out"),
              HasSubstr("diverged"));
  EXPECT_EQ(ReadFile("out"), "old");
}

DOPPIO_ON_ALL_DEVICES(TrainingTest);

}  // namespace
}  // namespace doppio

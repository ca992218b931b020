// The flags that choose, limit and watch a GPU, and the load that shares one.
#include <nlohmann/json.hpp>

#include "support/device-fixture.h"
#include "support/matrices.h"
#include "support/training-data.h"

namespace doppio {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

class SharingTest : public DeviceTest {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    if (IsSkipped()) return;
    WriteCorpus(Path("train"), {301, 450}, 13, 11);
    Succeed("nnet-initialize net:13,sigmoid:2048,softmax:11 init");
  }

  /// The pause gives NVML the time to start.
  std::string Train(const std::string& flags, double pause_s = 0) const {
    return fmt::format(
        "nnet-train {} --learn-rate=1e-4 {} 'ark:sleep {}; cat train.feats |' ark:train.ali init "
        "out",
        GpuFlag(), flags, pause_s);
  }
  std::string Bench(const std::string& words) {
    return fmt::format("nnet-bench --device={} {}", device().is_gpu() ? "gpu" : "cpu", words);
  }
  /// Runs `command` beside a load, which it then stops.
  std::string BesideLoad(const std::string& command) {
    return fmt::format(
        ": >load.log; {} 2>>load.log & load=$!; "
        "until grep -q 'load is on' load.log; do kill -0 $load || exit; sleep 0.05; done; "
        "{}; status=$?; kill $load; wait $load && exit $status",
        Bench("--json=load.json load"), command);
  }
};

using GpuSharingTest = SharingTest;

TEST_P(SharingTest, NamesAWrongValue) {
  for (const std::string flag : {"--gpu-id=-2", "--gpu-memory-limit=12", "--gpu-priority=top",
                                 "--warn-power=-1", "--warn-temperature=-1"}) {
    EXPECT_THAT(Failure(Train(flag)), HasSubstr(flag.substr(0, flag.find('=')) + ": expected"));
  }
  EXPECT_THAT(Failure(Bench("--batch=1,2 load")), HasSubstr("one --batch"));
  EXPECT_THAT(Failure(Bench("--precision=fp32,mixed load")), HasSubstr("only one value"));
  EXPECT_THAT(Failure(Bench("--overlap net:3,tanh:4")), HasSubstr("needs an op"));
  EXPECT_THAT(Failure("nnet-bench --device=cpu --overlap op:Tanh"), HasSubstr("needs a GPU"));
}

TEST_P(SharingTest, TheFlagsChangeNoResultAndTheCpuSaysThatItHasNoUseForThem) {
  Succeed(Train("") + " && mv out plain");
  const std::string log =
      Succeed(Train("--gpu-id=0 --gpu-memory-limit=2G --gpu-priority=high "
                    "--warn-power=9999 --warn-temperature=999 --profile-kernels"))
          .err;
  EXPECT_TRUE(ReadFile("out") == ReadFile("plain"));
  for (const std::string flag : {"gpu-id", "gpu-memory-limit", "gpu-priority", "warn-power",
                                 "warn-temperature", "profile-kernels"}) {
    EXPECT_EQ(log.find(flag + " changes nothing") == std::string::npos, device().is_gpu()) << flag;
  }
}

TEST_P(SharingTest, ALoadLastsItsTimeOrUntilItIsStopped) {
  const json whole =
      json::parse(Succeed(Bench("--seconds=2 --batch=64 --hidden=64 --json=- load")).out);
  ASSERT_EQ(whole["intervals"].size(), 2);
  EXPECT_GE(whole["intervals"][1]["end_s"], 1.999);
  EXPECT_GT(whole["intervals"][1]["flops_per_s"], 0);
  EXPECT_EQ(whole["warn_temperature"].is_number(), device().is_gpu());

  Succeed(BesideLoad("true"));
  EXPECT_LT(json::parse(ReadFile("load.json"))["intervals"].back()["end_s"], 30);
}

DOPPIO_ON_ALL_DEVICES(SharingTest);

TEST_P(GpuSharingTest, RefusesACardThatIsNotThereAndMemoryBeyondTheLimit) {
  EXPECT_THAT(Failure(Train("--gpu-id=999")), HasSubstr("--gpu-id is 999, but CUDA shows only"));
  EXPECT_THAT(
      Failure(Train("--gpu-memory-limit=1M")),
      AllOf(HasSubstr("allows 1.00 MB, but at least"), HasSubstr("lower --minibatch-size")));
  EXPECT_FALSE(Exists("out"));
  EXPECT_THAT([&] { device().Allocate(Memory::kDevice, size_t{1} << 44); },
              FailsWith("out of memory", "at least 17.6 TB"));
  EXPECT_EQ(Get(Put(MakeMatrix({{3}}))), MakeMatrix({{3}}));
}

TEST_P(GpuSharingTest, LogsTheSensorsAndWarnsAtThresholds) {
  EXPECT_THAT(Succeed(Train("--warn-temperature=1 --warn-power=1 --profile-json=json", 1)).err,
              AllOf(ContainsRegex("Card: up to [0-9]+ C, [0-9]+ W, .*J, .* MHz"),
                    HasSubstr("--warn-temperature is 1"), HasSubstr("--warn-power is 1")));
  const json profile = json::parse(ReadFile("json"));
  EXPECT_NEAR(profile["card"]["joules"],
              double{profile["card"]["watts"]} * double{profile["wall_s"]}, 1e-6);
}

TEST_P(GpuSharingTest, SeesTheTurnsOfAnotherProcess) {
  Succeed(BesideLoad(Train("--profile-json=json")));
  const json profile = json::parse(ReadFile("json"));
  EXPECT_GT(profile["card"]["shared_s"], 0);
  EXPECT_LT(profile["card"]["shared_s"], profile["wall_s"]);
  // The least of several, in case the driver pauses the card during one.
  EXPECT_LT(std::min(device().MeasureAwayShare(), device().MeasureAwayShare()), 0.05);
}

TEST_P(GpuSharingTest, DescribesKernelsInTheTableAndTheTraceButNoStamps) {
  EXPECT_THAT(Succeed(Train("--profile-kernels --trace=trace")).err,
              ContainsRegex("limited by\n.* [0-9]+% +(grid|threads|registers|shared memory)\n"));
  int described = 0;
  const json trace = json::parse(ReadFile("trace"));
  for (const json& event : trace["traceEvents"]) {
    if (!event.contains("args") || !event["args"].contains("kernels")) continue;
    for (const json& kernel : event["args"]["kernels"]) {
      ++described;
      EXPECT_GT(kernel["threads"], 1) << event;
      EXPECT_GT(kernel["registers"], 0) << event;
      EXPECT_LE(kernel["occupancy"], 1) << event;
    }
  }
  EXPECT_GT(described, 3);
}

TEST_P(GpuSharingTest, TimesTwoProductsOnTwoStreams) {
  const json points = json::parse(
      Succeed(Bench("--overlap --seconds=0 --hidden=64,256 --json=- op:AddMatMat")).out)["points"];
  ASSERT_EQ(points.size(), 2);
  EXPECT_EQ(points[0]["flops"], 2 * 2 * 256 * 64 * 64);
  EXPECT_GT(points[0]["two_streams_s"], 0);
}

INSTANTIATE_TEST_SUITE_P(Devices, GpuSharingTest, testing::Values("yes"), DeviceName);

}  // namespace
}  // namespace doppio

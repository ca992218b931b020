// The table, the trace and the cache of peaks, from real runs on each device. No test here judges a
// speed: only that the figures agree with each other.
#include <nlohmann/json.hpp>

#include <numeric>
#include "base/text.h"
#include "support/device-fixture.h"
#include "support/matrices.h"
#include "support/training-data.h"

namespace doppio {
namespace {

using nlohmann::json;
using testing::ContainsRegex;
using testing::HasSubstr;

class ProfileTest : public DeviceTest {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    if (IsSkipped()) return;
    WriteCorpus(Path("train"), {301, 7, 450}, 13, 11);
    Succeed("nnet-initialize net:13,sigmoid:67,lstm:24/9,softmax:11 init");
  }

  std::string Command(const std::string& flags) const {
    return fmt::format("nnet-train {} --learn-rate=1e-4 {} ark:train.feats ark:train.ali init out",
                       GpuFlag(), flags);
  }
  std::string Train(const std::string& flags) { return Succeed(Command(flags)).err; }
};

double Sum(const json& rows, const char* field) {
  double sum = 0;
  for (const json& row : rows) sum += double{row[field]};
  return sum;
}

TEST_P(ProfileTest, TheTableFitsAndEveryOpHasItsStanding) {
  const std::string log = Train("--profile-json=json");
  for (const std::string_view line :
       Split(std::string_view(log).substr(log.find("Profile of")), "\n")) {
    EXPECT_LE(line.size(), 100) << line;
  }
  EXPECT_THAT(log, ContainsRegex("of peak +bound by\n"));
  EXPECT_THAT(log, ContainsRegex("Busy for [0-9]+% of the time, at [0-9]+% of the peak"));
  const json profile = json::parse(ReadFile("json"));
  EXPECT_THAT(profile["verdict"].size(), testing::AllOf(testing::Ge(1), testing::Le(3)));
  EXPECT_GT(profile["peak_device_bytes"], 4 * (13 * 67 + 96 * 67));
  EXPECT_LT(profile["peak_device_bytes"], 20 << 20) << "measuring the peaks takes more";
  for (const json& op : profile["ops"]) {
    if (op["bytes"] == 0 || op["seconds"] == 0) continue;
    EXPECT_THAT(double{op["of_peak"]}, testing::AllOf(testing::Gt(0), testing::Le(1))) << op;
    EXPECT_THAT(op["bound_by"], testing::AnyOf("compute", "memory", "bus", "latency")) << op;
  }
}

TEST_P(ProfileTest, LayersHoldTheSameWorkAsOps) {
  const std::string log = Train("--profile-by=layer --profile-json=json");
  EXPECT_THAT(log, ContainsRegex("\n1 AffineTransform, forward .*\n1 AffineTransform, update .*"
                                 "\n3 LstmProjected, backward .*\nloss, forward "));
  const json profile = json::parse(ReadFile("json"));
  for (const char* field : {"calls", "seconds", "flops", "bytes", "critical_s"}) {
    EXPECT_NEAR(Sum(profile["layers"], field) / Sum(profile["ops"], field), 1, 1e-9) << field;
  }
  // The last layer's input derivative is one product, with a row for every step of every stream.
  const double rows = 758 / (1 - double{profile["padding"]});
  for (const json& layer : profile["layers"]) {
    if (layer["name"] != "4 AffineTransform" || layer["phase"] != "backward") continue;
    EXPECT_NEAR(layer["flops"], 2 * rows * 9 * 11, 1);
    return;
  }
  FAIL() << "the last layer has no row";
}

TEST_P(ProfileTest, TheCriticalPathIsAllOfTheTime) {
  EXPECT_THAT(Train("--profile-json=json"), ContainsRegex("\ntotal +[0-9.]+ +100.0% +100.0% "));
  const json profile = json::parse(ReadFile("json"));
  EXPECT_NEAR(Sum(profile["ops"], "critical_s") + double{profile["data_wait_s"]} +
                  double{profile["critical_between_ops_s"]},
              profile["wall_s"], 1e-9);
  for (const json& op : profile["ops"]) EXPECT_LE(op["critical_s"], op["seconds"]) << op;
}

TEST_P(ProfileTest, DoublingAnOpIsNotedAndChangesNoResult) {
  Train("--max-iters=2");
  const std::string model = ReadFile("out");
  const std::string doubling = "DOPPIO_DOUBLE_OP=LstmSequence ";
  EXPECT_THAT(Succeed(doubling + Command("--max-iters=2")).err, HasSubstr("DOPPIO_DOUBLE_OP"));
  EXPECT_TRUE(ReadFile("out") == model);
  EXPECT_THAT(Failure(doubling + Command("--profile=off")), HasSubstr("needs the profile"));
}

TEST_P(ProfileTest, AFullTraceAgreesWithTheTable) {
  Train("--profile=full --profile-json=json --trace=trace");
  const json trace = json::parse(ReadFile("trace"));
  std::vector<std::string> lanes;
  std::map<std::string, std::vector<double>> seconds;
  for (const json& event : trace["traceEvents"]) {
    if (event["name"] == "thread_name") lanes.push_back(event["args"]["name"]);
    if (event["ph"] == "X") seconds[event["name"]].push_back(1e-6 * double{event["dur"]});
  }
  EXPECT_THAT(lanes, testing::IsSupersetOf({"stream 0", "reader", "profiles"}));
  const json profile = json::parse(ReadFile("json"));
  EXPECT_NEAR(seconds["iteration 1"].at(0), profile["wall_s"], 1e-8);
  int compared = 0;
  for (const json& op : profile["ops"]) {
    if (!op["name"].get<std::string>().starts_with("AddMatMat")) continue;
    // Any further calls are from the check of the last model.
    const std::vector<double>& calls = seconds[op["name"]];
    ASSERT_GE(calls.size(), op["calls"]) << op;
    EXPECT_NEAR(std::reduce(calls.begin(), calls.begin() + int{op["calls"]}), op["seconds"], 1e-6)
        << op;
    ++compared;
  }
  EXPECT_GT(compared, 0);
}

TEST_P(ProfileTest, PeaksAreMeasuredOnceAndADamagedCacheIsReplaced) {
  const auto memory_peak = [&] {
    Succeed("XDG_CACHE_HOME=$PWD/cache " + Command("--profile-json=json"));
    return json::parse(ReadFile("json"))["peaks"]["memory_bytes_per_s"];
  };
  const json measured = memory_peak();
  EXPECT_EQ(memory_peak(), measured);
  Succeed("for f in cache/doppio/*/*.json; do echo '{\"flops_per_s\": 0' >$f; done");
  const json again = memory_peak();
  EXPECT_GT(again, 0);
  EXPECT_EQ(memory_peak(), again);
  EXPECT_THAT(Succeed("XDG_CACHE_HOME=/dev/null " + Command("")).err, HasSubstr("of peak"));
}

TEST_P(ProfileTest, RefusesWhatItCannotDo) {
  EXPECT_THAT(Failure(Command("--profile-by=kernel")), HasSubstr("expected op|layer"));
  EXPECT_THAT(Failure(Command("--profile=off --trace=t")), HasSubstr("nothing to write"));
  EXPECT_THAT(Failure(Command("--trace=init")), HasSubstr("would overwrite"));
  EXPECT_THAT(Failure(Command("--trace=t --profile-json=./t")), HasSubstr("would overwrite ./t"));
  EXPECT_THAT(Failure(Command("--profile-json=$PWD/train.ali")), HasSubstr("overwrite train.ali"));
  const std::string forward = "nnet-forward {} init ark:train.feats {}";
  EXPECT_THAT(Failure(fmt::format(fmt::runtime(forward), "--trace=b", "ark,scp:a,b")),
              HasSubstr("would overwrite"));
  EXPECT_THAT(Failure(fmt::format(fmt::runtime(forward), "--profile-json=-", "ark:-")),
              HasSubstr("would mix with"));
  Succeed(
      fmt::format(fmt::runtime(forward), "--trace=/dev/null --profile-json=-", "ark:/dev/null"));
}

DOPPIO_ON_ALL_DEVICES(ProfileTest);

class BenchTest : public DeviceTest {
 protected:
  std::string Command(const std::string& words) {
    return fmt::format("nnet-bench --seconds=0 --device={} {}",
                       device().is_gpu() ? "cpu,gpu" : "cpu", words);
  }
  json Points(const std::string& words) {
    return json::parse(Succeed(Command("--json=- " + words)).out)["points"];
  }
};

TEST_P(BenchTest, SweepsEveryCombinationOfAnOp) {
  const json points = Points("--num-threads=1,2 --batch=3,5 --hidden=7,9 op:AddMatMat");
  ASSERT_EQ(points.size(), device().is_gpu() ? 12 : 8);
  for (const json& point : points) {
    EXPECT_EQ(point["flops"],
              2 * int{point["batch"]} * int{point["hidden"]} * int{point["hidden"]});
    const json& alone = points[2 * (point["hidden"] == 9 ? 1 : 0) + (point["batch"] == 5 ? 1 : 0)];
    EXPECT_DOUBLE_EQ(point["over_one_thread"], double{alone["seconds"]} / double{point["seconds"]});
  }
}

TEST_P(BenchTest, AModelsWorkFollowsItsSizes) {
  const json forward = Points("--num-threads=1 --pass=forward --batch=6 --hidden=8 net:5,linear:H");
  EXPECT_EQ(forward[0]["flops"], 2 * 6 * 5 * 8 + 6 * 8);
  const json lstm = Points("--num-threads=1 --steps=4,40 net:1,embed:9/5,blstm:8,softmax:3");
  EXPECT_NEAR(double{lstm[1]["flops"]} / double{lstm[0]["flops"]}, 10, 1.5);
  EXPECT_THAT(Succeed(Command("net:5,tanh:H")).out,
              testing::AllOf(HasSubstr("cpu:1 fp32"), HasSubstr("ns for each op")));
}

TEST_P(BenchTest, RefusesASizeThatTheSubjectLacks) {
  EXPECT_THAT(Failure(Command("--hidden=3 net:5,tanh:4")), HasSubstr("with H for a size"));
  EXPECT_THAT(Failure(Command("--steps=3 net:5,tanh:4")), HasSubstr("needs a recurrent model"));
  EXPECT_THAT(Failure(Command("--batch=2,x op:Tanh")), HasSubstr("--batch: "));
  EXPECT_THAT(Failure(Command("op:Relu")), HasSubstr("there are AddMatMat, "));
}

DOPPIO_ON_ALL_DEVICES(BenchTest);

}  // namespace
}  // namespace doppio

// The two sequence trainers, against finite differences of sums over all paths of a lattice.
#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "io/table-writer.h"
#include "support/device-fixture.h"
#include "support/matrices.h"
#include "support/training-data.h"

namespace doppio {
namespace {

using testing::HasSubstr;

// Three phones of two states. Each state has its own pdf, and two transition-ids.
constexpr int kPdfs = 6;
constexpr std::string_view kTransitions = R"(<TransitionModel> <Topology> <TopologyEntry>
<ForPhones> 1 2 3 </ForPhones> <State> 0 <PdfClass> 0 <Transition> 0 0.5 <Transition> 1 0.5 </State>
<State> 1 <PdfClass> 1 <Transition> 1 0.5 <Transition> 2 0.5 </State> <State> 2 </State>
</TopologyEntry> </Topology> <Triples> 6 1 0 0 1 1 1 2 0 2 2 1 3 3 0 4 3 1 5 </Triples>
<LogProbs> [ 0 -1 -1 -1 -1 -1 -1 -1 -1 -1 -1 -1 -1 ] </LogProbs> </TransitionModel> )";
constexpr std::array kStateTimes = {0, 2, 2, 5, 6, 11, 13};
constexpr int kFrames = kStateTimes.back();
constexpr double kAcousticScale = 0.4;
constexpr double kLmScale = 0.7;

class SequenceTest : public DeviceTest {
 protected:
  struct Route {
    double graph_cost;
    std::vector<int> pdfs;
  };
  using Objective = std::function<double(const DoubleMatrix&)>;

  /// Frame t is the t-th unit vector, so column t of the weights is its scores.
  void SetUp() override {
    DeviceTest::SetUp();
    WriteFile("mdl", kTransitions);
    Matrix frames(kFrames, kFrames);
    for (int t = 0; t < kFrames; ++t) frames(t, t) = 1;
    TableWriter<Matrix> features("ark:" + Path("feats"));
    features.Write("u", frames);
    features.Close();
    WriteFile("proto",
              fmt::format("<LinearTransform> <InputDim> {0} <OutputDim> {1} <ParamStddev> 2\n"
                          "<Softmax> <InputDim> {1} <OutputDim> {1}",
                          kFrames, kPdfs));
    Succeed("nnet-initialize proto init");
    WriteLattice();
  }

  /// An arc joins each pair of states, so some have no frames.
  void WriteLattice() {
    std::minstd_rand engine(3);
    std::vector<std::vector<Route>> routes(kStateTimes.size());
    routes[0] = {{}};
    std::string text = "u \n";
    for (size_t from = 0; from < routes.size(); ++from) {
      for (size_t to = from + 1; to < routes.size(); ++to) {
        const double cost = static_cast<double>(engine() % 8) / 4;
        std::vector<int> ids(kStateTimes[to] - kStateTimes[from]);
        for (int& id : ids) id = 1 + static_cast<int>(engine() % (2 * kPdfs));
        text += fmt::format("{} {} 1 {},9,{}\n", from, to, cost, fmt::join(ids, "_"));
        for (Route route : routes[from]) {
          route.graph_cost += cost;
          for (const int id : ids) route.pdfs.push_back((id - 1) / 2);
          routes[to].push_back(route);
        }
      }
    }
    routes_ = routes.back();
    WriteFile("lattices", fmt::format("{}{} 0,0,\n\n", text, routes.size() - 1));
    std::string alignment = "u";
    for (int t = 0; t < kFrames; ++t)
      alignment += fmt::format(" {}", 2 * aligned_.emplace_back(engine() % kPdfs) + 1);
    WriteFile("ali", alignment + "\n");
  }

  static double ScoreOf(const std::vector<int>& pdfs, const DoubleMatrix& scores) {
    double sum = 0;
    for (int t = 0; t < kFrames; ++t) sum += kAcousticScale * scores(pdfs[t], t);
    return sum;
  }

  /// Over all paths, each with its weight.
  double Sum(const DoubleMatrix& scores, const std::function<double(const Route&)>& value) const {
    double sum = 0;
    for (const Route& route : routes_)
      sum += value(route) * std::exp(ScoreOf(route.pdfs, scores) - kLmScale * route.graph_cost);
    return sum;
  }
  double Total(const DoubleMatrix& scores) const {
    return Sum(scores, [](const Route&) { return 1; });
  }

  Objective Accuracy(const std::function<bool(int, int)>& is_right) const {
    return [this, is_right](const DoubleMatrix& scores) {
      const auto count = [&](const Route& route) {
        int right = 0;
        for (int t = 0; t < kFrames; ++t) right += is_right(route.pdfs[t], aligned_[t]) ? 1 : 0;
        return right;
      };
      return Sum(scores, count) / Total(scores);
    };
  }

  std::string Command(std::string_view program, std::string_view model = "new") const {
    return fmt::format(
        "{} {} --precision=fp32 --learn-rate=1 --acoustic-scale={} --lm-scale={} "
        "init mdl ark:feats ark:lattices ark:ali {}",
        program, GpuFlag(), kAcousticScale, kLmScale, model);
  }

  /// The step must be the objective's slope without the acoustic scale, or 0 at a dropped frame.
  void ExpectStep(
      std::string_view program, const std::string& label, const Objective& objective,
      const std::function<bool(int)>& is_dropped = [](int) { return false; }) {
    const std::string log = Succeed(Command(program)).err;
    const Matrix before = ReadParameters(Path("init"))[0];
    DoubleMatrix scores(kPdfs, kFrames);
    std::ranges::copy(before.values(), scores.values().begin());
    EXPECT_NEAR(LastNumberAfter(log, label), objective(scores) / kFrames, 1e-4) << program;
    Matrix expected = before;
    for (int pdf = 0; pdf < kPdfs; ++pdf) {
      for (int t = 0; t < kFrames; ++t) {
        constexpr double kStep = 1e-6;
        DoubleMatrix moved = scores;
        moved(pdf, t) += kStep;
        const double slope = (objective(moved) - objective(scores)) / kStep;
        if (!is_dropped(t)) expected(pdf, t) += static_cast<float>(slope / kAcousticScale);
      }
    }
    EXPECT_THAT(ReadParameters(Path("new"))[0], MatrixNear(expected, 1e-4)) << program;
  }

  std::vector<Route> routes_;
  std::vector<int> aligned_;
};
DOPPIO_ON_ALL_DEVICES(SequenceTest);

TEST_P(SequenceTest, MmiFollowsTheSlopeExceptAtFramesThatTheLatticeLacks) {
  const Objective mmi = [&](const DoubleMatrix& scores) {
    return ScoreOf(aligned_, scores) - std::log(Total(scores));
  };
  const auto is_missing = [&](int t) {
    return std::ranges::none_of(routes_, [&](const Route& r) { return r.pdfs[t] == aligned_[t]; });
  };
  int missing = 0;
  for (int t = 0; t < kFrames; ++t) missing += is_missing(t) ? 1 : 0;
  ASSERT_GT(missing, 0);
  ExpectStep("nnet-train-mmi-sequential --drop-frames=false", "MMI-objective/frame is ", mmi);
  ExpectStep("nnet-train-mmi-sequential", "MMI-objective/frame is ", mmi, is_missing);
}

TEST_P(SequenceTest, MpeAndSmbrFollowTheSlopeOfTheExpectedAccuracy) {
  const std::string label = "frame-accuracy is ";
  ExpectStep("nnet-train-mpe-sequential", label,
             Accuracy([](int a, int b) { return a / 2 == b / 2; }));
  ExpectStep("nnet-train-mpe-sequential --do-smbr --silence-phones=1", label,
             Accuracy([](int a, int b) { return a == b && a >= 2; }));
  ExpectStep("nnet-train-mpe-sequential --do-smbr --silence-phones=1:2 --one-silence-class", label,
             Accuracy([](int a, int b) { return a == b || (a < 4 && b < 4); }));
}

TEST_P(SequenceTest, TablesThatDontMatchAreNamed) {
  EXPECT_THAT(Succeed(Command("nnet-train-mmi-sequential", "")).err,
              testing::AllOf(HasSubstr("LatticePaths"), HasSubstr("DiffMmi")));
  EXPECT_THAT(Failure(Command("nnet-train-mpe-sequential --silence-phones=4")),
              HasSubstr("no phone 4"));
  WriteFile("lattices", "u \n0 1 1 0,0,1_1_1_1_1_1_1_1_1_1_1_1_1\n1 0,0,\n\n");
  EXPECT_THAT(Succeed(Command("nnet-train-mmi-sequential", "")).err,
              HasSubstr("lacks the aligned pdf in"));
  WriteFile("lattices", "u \n0 1 1 0,0,1_1\n1 0,0,\n\n");
  EXPECT_THAT(
      Failure(Command("nnet-train-mmi-sequential")),
      HasSubstr(
          "u is skipped without targets: its lattice has 2 frames, but its alignment has 13"));
  WriteFile("lattices", "u \n0 1 1 0,0,1_1_1_1_1_1_1_1_1_1_1_1_13\n1 0,0,\n\n");
  EXPECT_THAT(Failure(Command("nnet-train-mpe-sequential")), HasSubstr("13"));
  EXPECT_FALSE(Exists("new"));
}

}  // namespace
}  // namespace doppio

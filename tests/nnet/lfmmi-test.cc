// LF-MMI against the sum over every path in doubles, and its finite differences.
#include <cmath>
#include <numeric>

#include "cumatrix/ops/diff-lfmmi.h"
#include "fst/graph-file.h"
#include "support/device-fixture.h"
#include "support/lfmmi-batch.h"
#include "support/matrices.h"

namespace doppio {
namespace {

constexpr int kPdfs = 7;
constexpr float kLeak = 0.05F;
using Outputs = std::vector<std::vector<double>>;

Graph RandomGraph(int states, int pdfs) {
  std::minstd_rand engine(states);
  Graph graph{.states = std::vector<Graph::State>(states)};
  for (int state = 0, pdf = 0; state < states; ++state) {
    for (const float probability : {0.5F, 0.3F, 0.15F}) {
      const int label = 1 + pdf++ % pdfs;
      graph.AddArc(state,
                   {label, label, -std::log(probability), static_cast<int>(engine() % states)});
    }
  }
  return graph;
}

/// The mean over the first 100 frames.
std::vector<double> InitialOf(const Graph& graph) {
  std::vector<double> mean(graph.size()), now(graph.size());
  now[graph.start] = 1;
  for (int t = 0; t < 100; ++t) {
    const double total = std::reduce(now.begin(), now.end());
    std::vector<double> next(graph.size());
    for (int state = 0; state < graph.size(); ++state) {
      mean[state] += now[state] / total / 100;
      for (const Arc& arc : graph.states[state].arcs)
        next[arc.next] += now[state] * std::exp(-arc.cost);
    }
    now = next;
  }
  return mean;
}

/// A path may leak before any frame and after the last.
double PathsFrom(const Graph& graph, std::span<const double> initial, const Outputs& y, size_t t,
                 int state) {
  double sum = 0;
  for (int from = 0; from < graph.size(); ++from) {
    double onward = t == y.size() ? 1 : 0;
    for (const Arc& arc : t < y.size() ? graph.states[from].arcs : std::vector<Arc>())
      onward +=
          std::exp(y[t][arc.input - 1] - arc.cost) * PathsFrom(graph, initial, y, t + 1, arc.next);
    sum += ((from == state ? 1 : 0) + kLeak * initial[from]) * onward;
  }
  return sum;
}

/// The outputs from `first` on are for the features' frames 1, 4, 7, ...
struct BruteNumerator {
  const Numerator& arcs;
  std::span<const PdfCosts> costs;
  int first;
  int tolerance;

  bool is_timed() const { return arcs[0].frames > 0; }
  bool Allows(int arc, size_t t) const {
    int begin = 0;
    for (int i = 0; i < arc; ++i) begin += arcs[i].frames;
    const int frame = 1 + 3 * (first + static_cast<int>(t));
    return !is_timed() ||
           (frame >= begin - tolerance && frame < begin + arcs[arc].frames + tolerance);
  }
  double From(const Outputs& y, size_t t, int arc, bool is_loop) const {
    if (!Allows(arc, t)) return 0;
    const int pdf = is_loop ? arcs[arc].loop_pdf : arcs[arc].pdf;
    const double own = std::exp(y[t][pdf] - (t == 0 ? costs[pdf].first : costs[pdf].later));
    if (t + 1 == y.size()) return is_timed() || arcs[arc].is_final ? own : 0;
    double onward = From(y, t + 1, arc, true);
    for (int next = 0; next < std::ssize(arcs); ++next)
      onward += arcs[next].from == arcs[arc].to ? From(y, t + 1, next, false) : 0;
    return own * onward;
  }
  double LogTotal(const Outputs& y) const {
    double total = 0;
    for (int arc = 0; arc < std::ssize(arcs); ++arc)
      total +=
          is_timed() || arcs[arc].from == 0 ? From(y, 0, arc, false) + From(y, 0, arc, true) : 0;
    return std::log(total);
  }
};

/// With rows of zeros up to `rows`.
Matrix FiniteDifferences(const std::function<double(const Outputs&)>& function, Outputs y,
                         int rows) {
  constexpr double kStep = 1e-5;
  const double at_y = function(y);
  Matrix slopes(rows, kPdfs);
  for (int t = 0; t < std::ssize(y); ++t) {
    for (int pdf = 0; pdf < kPdfs; ++pdf) {
      y[t][pdf] += kStep;
      slopes(t, pdf) = static_cast<float>((function(y) - at_y) / kStep);
      y[t][pdf] -= kStep;
    }
  }
  return slopes;
}

class LfMmiTest : public DeviceTest {
 protected:
  CriterionSetup SetupFor(const Graph& graph, int pdfs, int tolerance, float boost = 0) const {
    WriteGraph(Path("den"), graph);
    return {.dim = pdfs, .lfmmi = {Path("den"), kLeak, tolerance, boost}};
  }

  /// Eleven streams of 1 to 4 of the utterance's `outputs`, or of 3 to 4 if it has no times.
  void Compare(const Numerator& numerator, int outputs, int tolerance, float boost = 0) {
    constexpr float kWeight = 0.5;
    const Graph graph = RandomGraph(3, kPdfs);
    const bool is_timed = numerator[0].frames > 0;
    const std::unique_ptr<Criterion> criterion = MakeCriterion(
        is_timed ? "lfmmi" : "lfmmi-flat-start", SetupFor(graph, kPdfs, tolerance, boost));
    std::vector<LfMmiStream> streams;
    for (int s = 0; s < 11; ++s) {
      const int steps = is_timed ? 1 + s % 4 : 3 + s % 2;
      streams.push_back({RandomMatrix(steps, kPdfs, s, 3),
                         criterion->Pack(Posterior::OfAlignment(ToIntegers(numerator)),
                                         {1, 3, is_timed ? outputs : steps}),
                         is_timed ? s % (outputs - steps + 1) : 0});
    }
    const std::vector<LfMmiResult> results = RunLfMmi(device(), *criterion, streams, kWeight);

    Denominator denominator(graph, kPdfs);
    denominator.CopyTo(device());
    const std::vector<double> initial = InitialOf(graph);
    std::vector<PdfCosts> costs(kPdfs);
    device().Run(CopyD2H{.from = denominator.costs(), .to = std::span(costs)});
    device().Synchronize();
    for (size_t s = 0; s < streams.size(); ++s) {
      const BruteNumerator brute{numerator, costs, streams[s].first, tolerance};
      const auto loss = [&](const Outputs& y) {
        Outputs boosted = y;  // by posteriors that count as constants, and are checked below
        for (int t = 0; t < std::ssize(y); ++t) {
          for (int pdf = 0; pdf < kPdfs; ++pdf)
            boosted[t][pdf] -= boost * results[s].numerator_posteriors(t, pdf);
        }
        double total = 0;
        for (int state = 0; state < graph.size(); ++state)
          total += initial[state] * PathsFrom(graph, initial, boosted, 0, state);
        return kWeight * (std::log(total) - brute.LogTotal(y));
      };
      Outputs y(streams[s].y.rows());
      for (int t = 0; t < std::ssize(y); ++t)
        y[t].assign(streams[s].y.Row(t).begin(), streams[s].y.Row(t).end());
      // Floats, against differences of the first order.
      EXPECT_NEAR(results[s].loss, loss(y), 1e-4) << s;
      if (s % 4 == 3) continue;  // too slow
      const int rows = results[s].diff.rows();
      EXPECT_THAT(results[s].diff, MatrixNear(FiniteDifferences(loss, y, rows), 1e-4)) << s;
      const auto log_total = [&](const Outputs& moved) { return brute.LogTotal(moved); };
      EXPECT_THAT(results[s].numerator_posteriors,
                  MatrixNear(FiniteDifferences(log_total, y, rows), 1e-4))
          << s;
    }
  }
};

TEST_P(LfMmiTest, ChunksOfAnAlignmentAgreeWithEveryPath) {
  const Numerator path = {
      {0, 1, 0, 1, 7}, {1, 2, 2, 3, 3}, {2, 3, 2, 3, 4}, {3, 4, 4, 5, 5}, {4, 5, 6, 1, 5, true}};
  Compare(path, 8, 0);
  Compare(path, 8, 5, /*boost=*/0.4F);
}

TEST_P(LfMmiTest, AGraphOfATranscriptAgreesWithEveryPath) {
  // An optional pause, two pronunciations, and another pause.
  Compare({{0, 1, 0, 1},
           {0, 2, 2, 3},
           {1, 2, 4, 3},
           {2, 3, 5, 6, 0, true},
           {0, 4, 5, 6, 0, true},
           {1, 4, 2, 6, 0, true},
           {3, 5, 0, 1, 0, true},
           {4, 5, 4, 1, 0, true}},
          0, LfMmiOptions().tolerance);
}

TEST_P(LfMmiTest, PhonesThatAreShorterThanAnOutputAndHugeOutputsGiveAFiniteLoss) {
  LfMmi criterion(SetupFor(RandomGraph(40, kPdfs), kPdfs, 0));
  Numerator path;
  for (int i = 0; i < 200; ++i)
    path.push_back({i, i + 1, i % kPdfs, (i + 3) % kPdfs, i % 100 < 50 ? 1 : 6, i == 199});
  Matrix y = RandomMatrix(234, kPdfs, 1, 29);
  for (float& value : y.values()) value = Within(value, kLargestLfMmiOutput);
  y(5, 2) = 80;
  const LfMmiResult result =
      RunLfMmi(device(), criterion,
               {{y, criterion.Pack(Posterior::OfAlignment(ToIntegers(path)), {2, 3, 234})}})[0];
  EXPECT_LT(result.loss, 234 * 70);
  for (int t = 0; t < y.rows(); ++t) {
    // Both sets of posteriors add up to 1, and the penalty's slope is 0.02 x 50.
    EXPECT_NEAR(std::reduce(result.diff.Row(t).begin(), result.diff.Row(t).end()), t == 5 ? 1 : 0,
                1e-4)
        << t;
  }
}

TEST(DenominatorTest, DropsWhatNoPathReachesAndRefusesWhatWouldOverflow) {
  // The number of states, or the error.
  const auto outcome = [](const Graph& graph, int pdfs) {
    try {
      return std::to_string(Denominator(graph, pdfs).states().size());
    } catch (const std::exception& error) {
      return std::string(error.what());
    }
  };
  Graph graph{.states = std::vector<Graph::State>(3)};
  graph.AddArc(0, {1, 0, 0, 0});
  graph.AddArc(0, {2, 0, INFINITY, 1});
  graph.AddArc(1, {2, 0, 0, 2});
  EXPECT_EQ(outcome(graph, 2), "1");
  graph.AddArc(2, {2, 0, -1, 0});
  EXPECT_THAT(outcome(graph, 2), testing::HasSubstr("leave state 2 add up to 2.7"));
  Graph loops{.states = std::vector<Graph::State>(1)};
  for (int label = 1; label <= 4000; ++label) loops.AddArc(0, {label, 0, 9, 0});
  EXPECT_THAT(outcome(loops, 4000), testing::HasSubstr("4000 arcs would become 16000000"));
}

/// Like a phone model's: a state has one pdf to enter it and one to loop. A few have many arcs in.
Graph PhoneLikeGraph(int states, int pdfs) {
  std::minstd_rand engine(states);
  Graph graph{.states = std::vector<Graph::State>(states)};
  for (int state = 0; state < states; ++state) {
    graph.AddArc(state, {1 + (state + 5) % pdfs, 0, 0.7F, state});
    for (int count = 1 + state % 11, i = 0; i < count; ++i) {
      const auto next = static_cast<int>(engine() % (i == 0 ? 7 : states));
      graph.AddArc(state, {1 + next % pdfs, 0, std::log(2.0F * count) + 0.1F * i, next});
    }
  }
  return graph;
}

/// Forward-backward in doubles, arc by arc. Returns the log probability.
double PlainForwardBackward(const Graph& graph, std::span<const double> initial, const Matrix& y,
                            Matrix& posteriors) {
  const auto for_each_arc = [&](int t, const auto& body) {
    for (int state = 0; state < graph.size(); ++state) {
      for (const Arc& arc : graph.states[state].arcs)
        body(state, arc, std::exp(double{y(t, arc.input - 1)} - arc.cost));
    }
  };
  Outputs alpha(y.rows() + 1, std::vector<double>(graph.size()));
  alpha[0].assign(initial.begin(), initial.end());
  for (int t = 0; t <= y.rows(); ++t) {
    const double leaked = kLeak * std::reduce(alpha[t].begin(), alpha[t].end());
    for (int state = 0; state < graph.size(); ++state) alpha[t][state] += leaked * initial[state];
    if (t == y.rows()) break;
    for_each_arc(t, [&](int from, const Arc& arc, double p) {
      alpha[t + 1][arc.next] += p * alpha[t][from];
    });
  }
  const double total = std::reduce(alpha.back().begin(), alpha.back().end());
  std::vector<double> beta(graph.size(), 1);
  for (int t = y.rows() - 1; t >= 0; --t) {
    const double leaked =
        kLeak * std::inner_product(beta.begin(), beta.end(), initial.begin(), 0.0);
    std::vector<double> before(graph.size()), row(y.cols());
    for_each_arc(t, [&](int from, const Arc& arc, double p) {
      before[from] += p * (beta[arc.next] + leaked);
      row[arc.input - 1] += alpha[t][from] * p * (beta[arc.next] + leaked) / total;
    });
    std::ranges::copy(row, posteriors.Row(t).begin());
    beta = before;
  }
  return std::log(total);
}

// On a GPU, these take pairs of streams, single ones, and states that spill out of shared memory.
TEST_P(LfMmiTest, LargeDenominatorsAgreeWithPlainSumsAndRepeat) {
  for (const auto [states, streams, steps] :
       {std::array{301, 139, 9}, {1201, 13, 31}, {33001, 3, 4}, {70001, 3, 3}}) {
    constexpr int kOutputs = 1237;
    const Graph graph = PhoneLikeGraph(states, kOutputs);
    Denominator denominator(graph, kOutputs);
    denominator.CopyTo(device());
    std::vector<StreamPiece> pieces(streams);
    for (int s = 0; s < streams; ++s) pieces[s].length = steps - s * 7 % (steps + 1);
    const CuArray<StreamPiece> device_pieces(device(), pieces);
    const int rows = streams * steps;
    const int count = static_cast<int>(denominator.states().size());
    const Matrix y = RandomMatrix(rows, kOutputs, 1, 4);
    // Without numerators, the derivative is the denominator's posteriors.
    std::vector<FrameTarget> frames(rows);
    for (int r = 0; r < rows; ++r)
      frames[r].weight = r / streams < pieces[r % streams].length ? 1 : 0;
    const CuArray<FrameTarget> device_frames(device(), frames);
    CuArray<LossSums> sums(device(), rows);
    const auto run = [&] {
      const DenominatorPaths paths{
          denominator.view(),
          kLeak,
          {Put(y)},
          {device_pieces},
          {Blank(rows, kOutputs), Blank(rows, count), Blank(rows, count), Blank(rows, count),
           Blank(rows, 2), Blank(2 * streams, kLeadingZeros + 2 * count)},
          Blank(1, streams).Row(0)};
      const MatrixView diff = Blank(rows, kOutputs);
      device().Run(paths);
      device().Run(DiffLfMmi{paths, {device_frames}, {}, 1, diff, sums});
      return std::pair(Get(diff), Get(paths.log_totals));
    };
    const auto [posteriors, totals] = run();
    EXPECT_THAT(run().first, MatrixNear(posteriors, 0));

    const std::vector<double> initial = InitialOf(graph);
    Matrix expected(rows, kOutputs);
    for (int s = 0; s < streams; ++s) {
      Matrix own(pieces[s].length, kOutputs), result = own;
      for (int t = 0; t < own.rows(); ++t)
        std::ranges::copy(y.Row(t * streams + s), own.Row(t).begin());
      EXPECT_NEAR(totals(0, s), PlainForwardBackward(graph, initial, own, result), 2e-4) << states;
      for (int t = 0; t < own.rows(); ++t)
        std::ranges::copy(result.Row(t), expected.Row(t * streams + s).begin());
    }
    EXPECT_THAT(posteriors, MatrixNear(expected, 1e-4)) << states;
  }
}

DOPPIO_ON_ALL_DEVICES(LfMmiTest);

}  // namespace
}  // namespace doppio

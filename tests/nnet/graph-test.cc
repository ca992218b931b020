// Random graphs: their outputs against the definition in double precision, and their fused training
// against the plain one.
#include <cmath>
#include <map>
#include <random>

#include "nnet/components/routing.h"
#include "nnet/description.h"
#include "nnet/inference.h"
#include "nnet/model/network.h"
#include "nnet/model/timing.h"
#include "nnet/plan/plan-runner.h"
#include "support/device-fixture.h"
#include "support/matrices.h"
#include "support/training-data.h"

namespace doppio {
namespace {

constexpr int kInputs = 5;
constexpr int kClasses = 4;

/// Each node reads the last one, so that none is unused, and perhaps earlier ones of its rate.
std::string RandomPrototype(int seed, int unit) {
  std::mt19937 random(seed);
  const auto up_to = [&](int most) { return static_cast<int>(random() % (most + 1)); };
  std::string text;
  std::vector<std::pair<int, int>> peers;  // numbers and widths, since the last Subsample
  int count = 0;
  int dim = kInputs;
  const auto add = [&](std::string_view type, int in, int out, const std::string& options = "",
                       const std::string& from = "") {
    text += fmt::format("{}<{}> <InputDim> {} <OutputDim> {} {}\n",
                        from.empty() ? "" : "<From> " + from + " ", type, in, out, options);
    peers.emplace_back(++count, dim = out);
  };
  const auto add_tdnn = [&] {
    std::string offsets = std::to_string(up_to(6) - 3);
    for (int more = up_to(2); more > 0; --more) offsets += fmt::format(",{}", up_to(6) - 3);
    add("Tdnn", dim, unit * (2 + up_to(1)), "<Offsets> " + offsets + " <HasBias> F");
  };
  add_tdnn();
  for (int left = 4 + up_to(8), subsamples = 0; left > 0; --left) {
    const auto [peer, peer_dim] = peers[up_to(static_cast<int>(peers.size()) - 1)];
    const std::string both = fmt::format("{}@{},{}", peer, up_to(1) * (up_to(4) - 2), count);
    const int kind = up_to(8);
    if (kind <= 2) {
      add_tdnn();
      if (kind <= 1) add("ParametricRelu", dim, dim);
      if (up_to(3) > 0) add("BatchNorm", dim, dim);
      if (up_to(3) == 0) add("Dropout", dim, dim, "<DropoutRate> 0.2");
    } else if (kind <= 5 && peer_dim == dim) {
      add("Sum", dim, dim, up_to(2) > 0 ? "<Scales> 0.66,1" : "<Scales> 1,0.5", both);
    } else if (kind <= 6) {
      add("Append", dim + peer_dim, dim + peer_dim, "", both);
    } else if (kind == 7 && subsamples++ < 2) {
      peers.clear();
      add("Subsample", dim, dim, fmt::format("<Factor> {}", 2 + up_to(1)));
    } else if (dim > unit) {
      add("DimRange", dim, dim - unit, fmt::format("<DimOffset> {}", unit * up_to(1)));
    }
  }
  add("AffineTransform", dim, kClasses, "<BiasMean> 0");
  add("Softmax", dim, dim);
  return text;
}

/// What a network means, frame by frame.
class Definition {
 public:
  Definition(const Network& network, const Matrix& features)
      : network_(network), features_(features) {
    periods_.push_back(1);
    for (int i = 0; i < network.size(); ++i)
      periods_.push_back(periods_[network.wiring().nodes[i].from[0].signal] *
                         network.components()[i]->subsampling());
  }

  /// The logits.
  Matrix Output() {
    const int signal = network_.size() - 1;
    Matrix output(CeilDiv(features_.rows(), periods_.back()), kClasses);
    for (int r = 0; r < output.rows(); ++r)
      std::ranges::copy(At(signal, r * periods_.back()), output.Row(r).begin());
    return output;
  }

 private:
  using Row = std::vector<double>;

  const Row& At(int signal, int frame) {
    if (!known_.contains({signal, frame})) known_[{signal, frame}] = Compute(signal, frame);
    return known_[{signal, frame}];
  }

  Row Compute(int signal, int frame) {
    if (signal == 0) {
      const auto row = features_.Row(std::clamp(frame, 0, features_.rows() - 1));
      return {row.begin(), row.end()};
    }
    const Component& component = *network_.MakerOf(signal);
    Row x;  // all taps side by side
    for (const auto [source, shift] : network_.wiring().nodes[signal - 1].from) {
      for (const int offset : component.time_offsets())
        std::ranges::copy(At(source, frame + (shift + offset) * periods_[source]),
                          std::back_inserter(x));
    }
    std::vector<Matrix> p;
    for (const Parameter* parameter : component.parameters()) p.push_back(parameter->ToHost());
    Row y(component.output_dim());
    for (int c = 0; c < std::ssize(y); ++c) y[c] = Value(component, p, x, c);
    return y;
  }

  static double Value(const Component& component, const std::vector<Matrix>& p, const Row& x,
                      int c) {
    const std::string_view type = component.type();
    if (type == "<Tdnn>" || type == "<AffineTransform>")
      return std::inner_product(x.begin(), x.end(), p[0].Row(c).begin(),
                                p.size() > 1 ? double{p[1](0, c)} : 0.0);
    if (type == "<ParametricRelu>") return std::max(x[c], 0.0);
    if (type == "<BatchNorm>") return (x[c] - p[0](0, c)) / std::sqrt(p[1](0, c) + 1e-3);
    if (const auto* sum = dynamic_cast<const SumComponent*>(&component))
      return sum->scales()[0] * x[c] + sum->scales()[1] * x[c + component.output_dim()];
    if (const auto* range = dynamic_cast<const DimRange*>(&component)) return x[c + range->first()];
    return x[c];
  }

  const Network& network_;
  const Matrix& features_;
  std::vector<int> periods_;
  std::map<std::pair<int, int>, Row> known_;
};

class GraphTest : public DeviceTest {
 protected:
  /// Against the model `plain`. A mean can be 0 but for rounding, so statistics count absolutely.
  double ErrorOf(std::string_view model) {
    const Nnet initial = Nnet::Read(Path("init"));
    const std::vector<Matrix> expected = ReadParameters(Path("plain"));
    const std::vector<Matrix> actual = ReadParameters(Path(model));
    double worst = 0;
    for (size_t i = 0; i < expected.size(); ++i) {
      const Parameter& parameter = *initial.Parameters()[i];
      const Matrix start = parameter.ToHost();
      const double moved =
          Distance(start.values(), expected[i].values()) + (parameter.is_trainable() ? 0 : 1);
      worst = std::max(worst, Distance(actual[i].values(), expected[i].values()) / moved);
    }
    return worst;
  }

  void Train(const std::string& flags, std::string_view model) {
    Succeed(fmt::format(
        "nnet-train {} --learn-rate=0.0002 --num-streams=5 --batch-size=7 --profile=off {} "
        "ark:data.feats ark:data.ali init {}",
        GpuFlag(), flags, model));
  }
};

TEST_P(GraphTest, ComputesItsDefinitionWholeAndInChunksAndTrainsAlikeFused) {
  WriteCorpus(Path("data"), {61, 1, 2, 140, 33, 7}, kInputs, kClasses);
  for (int seed = 0; seed < (device().is_gpu() ? 6 : 40); ++seed) {
    const std::string prototype = RandomPrototype(seed, /*unit=*/3);
    SCOPED_TRACE(prototype);
    Nnet::FromPrototype(prototype, seed).Write(Path("init"), /*binary=*/seed % 2 == 0);
    Train("--precision=fp32 --fuse=false", "plain");
    Train("--precision=fp32", "fused");
    // The two sum in different orders, and the weights move by only a thousandth.
    EXPECT_LT(ErrorOf("fused"), 2e-3);

    const Nnet trained = Nnet::Read(Path("fused"));
    for (const int frames : {1, 2, 47}) {
      const Matrix features = RandomMatrix(frames, kInputs, seed);
      const Matrix expected = Definition(trained.network(), features).Output();
      for (const int chunk_size : {0, 9}) {
        Inference inference(
            device(), Nnet::Read(Path("fused")),
            {.no_softmax = true, .fuse = chunk_size == seed % 2 * 9, .chunk_size = chunk_size});
        EXPECT_LT(RelativeError(inference.Run(features), expected), 1e-5) << frames << " frames";
      }
    }
  }
}

// Widths of whole eights reach a GPU's own kernels. Rounding moves a few ReLUs across their kinks,
// which gives up to 0.18 in the narrowest network, fused or not.
TEST_P(GraphTest, TrainsAlikeInMixedPrecision) {
  if (!HasMixed()) return;
  WriteCorpus(Path("data"), {610, 1, 2, 740, 333, 7}, kInputs, kClasses);
  for (int seed = 0; seed < 6; ++seed) {
    const std::string prototype = RandomPrototype(seed, /*unit=*/seed % 3 == 0 ? 7 : 8);
    SCOPED_TRACE(prototype);
    Nnet::FromPrototype(prototype, seed).Write(Path("init"), /*binary=*/true);
    Train("--precision=fp32 --fuse=false", "plain");
    for (const std::string fuse : {"true", "false"}) {
      Train("--precision=mixed --fuse=" + fuse, "mixed");
      EXPECT_LT(ErrorOf("mixed"), 0.25) << "fuse " << fuse;
    }
  }
}

TEST_P(GraphTest, ADropoutThatIsSharedInTimeHasOneMaskForEachStream) {
  constexpr int kStreams = 3;
  constexpr int kCols = 401;
  Nnet::FromPrototype("<Dropout> <InputDim> 401 <OutputDim> 401 <DropoutRate> 0.2 <SharedInTime> T",
                      1)
      .Write(Path("model"), /*binary=*/true);
  const Nnet nnet = Nnet::Read(Path("model"));
  PlanRunner runner(device(), nnet.components(), {});
  const CuArray<StreamPiece> pieces(device(), std::vector<StreamPiece>(kStreams, {.length = 5}));
  const Matrix ones(5 * kStreams, kCols, Vector(5 * kStreams * kCols, 1));
  const Matrix y = Get(runner.Run(Put(ones), {.sequences = {pieces}, .is_training = true}));
  for (int r = 0; r < y.rows(); ++r) {
    EXPECT_NEAR(std::ranges::count(y.Row(r), 0), 0.2 * kCols, 25);
    for (int other = 0; other < r; ++other)
      EXPECT_EQ(std::ranges::equal(y.Row(r), y.Row(other)), (r - other) % kStreams == 0);
  }
}

DOPPIO_ON_ALL_DEVICES(GraphTest);

TEST(TimingTest, ALayerComputesOnlyTheFramesThatTheOutputsNeed) {
  const Nnet nnet = Nnet::FromPrototype(
      LoadPrototype("net:4,tdnn:8,tdnnf:8/2,subsample:3,tdnnf:8/2,softmax:3"), 1);
  const Timing timing(nnet.components(), nnet.network().wiring());
  EXPECT_EQ(timing.subsampling(), 3);
  EXPECT_EQ(timing.input(), (FrameSpan{-5, 5, 1}));
  EXPECT_EQ(timing.SpanOf(4), (FrameSpan{-3, 4, 1})) << "the first bottleneck";
  EXPECT_EQ(timing.SpanOf(5), (FrameSpan{-3, 3, 3})) << "the products up from it";
  EXPECT_EQ(timing.SpanOf(10), (FrameSpan{0, 3, 3})) << "the second bottleneck";
}

}  // namespace
}  // namespace doppio

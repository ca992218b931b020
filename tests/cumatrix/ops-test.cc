// Each op against its formula in double precision, on odd sizes and unaligned views. Results of
// about 1 are within 1e-5: a few roundings of a float, or a sum of some hundred of them.
#include <cmath>
#include <functional>

#include "cumatrix/ops/activations.h"
#include "cumatrix/ops/add-mat-mat.h"
#include "cumatrix/ops/dropout.h"
#include "cumatrix/ops/layer-norm.h"
#include "cumatrix/ops/randomize.h"
#include "cumatrix/ops/splice.h"
#include "cumatrix/ops/sums.h"
#include "cumatrix/ops/update.h"
#include "cumatrix/weights-matrix.h"
#include "support/device-fixture.h"
#include "support/matrices.h"

namespace doppio {
namespace {

using OpsTest = DeviceTest;
using testing::ElementsAre;

constexpr float kTolerance = 1e-5F;
// The last is large enough for threads.
constexpr std::array<std::pair<int, int>, 4> kShapes = {{{1, 1}, {3, 37}, {70, 5}, {33, 1031}}};

Matrix Tabulate(int rows, int cols, const std::function<double(int, int)>& formula) {
  Matrix matrix(rows, cols);
  for (int r = 0; r < rows; ++r) {
    for (int c = 0; c < cols; ++c) matrix(r, c) = static_cast<float>(formula(r, c));
  }
  return matrix;
}

double Sum(int count, const std::function<double(int)>& term) {
  double sum = 0;
  for (int i = 0; i < count; ++i) sum += term(i);
  return sum;
}

Matrix SoftmaxOf(const Matrix& x) {
  Matrix y(x.rows(), x.cols());
  for (int r = 0; r < x.rows(); ++r) {
    const double sum = Sum(x.cols(), [&](int c) { return std::exp(double{x(r, c)}); });
    for (int c = 0; c < x.cols(); ++c) y(r, c) = std::exp(double{x(r, c)}) / sum;
  }
  return y;
}

Matrix Rounded(Matrix matrix) {
  for (float& value : matrix.values()) value = ToFloat(ToBf16(value));
  return matrix;
}

MixedMatrix PutMixed(Device& device, const Matrix& host) {
  MixedMatrix matrix(device, host.rows(), host.cols(), true);
  CopyAndRound(device, CuMatrix(device, host), matrix.view());
  device.Synchronize();
  return matrix;
}

TEST_P(OpsTest, AddMatMatWithEachTransposition) {
  const Matrix a = RandomMatrix(19, 45, 1, 0.2F);
  const Matrix b = RandomMatrix(45, 23, 2);
  const Matrix c = RandomMatrix(19, 23, 3);
  const Matrix expected = Tabulate(19, 23, [&](int i, int j) {
    return 0.5 * Sum(45, [&](int k) { return double{a(i, k)} * b(k, j); }) - 2 * c(i, j);
  });
  const auto factor = [&](const Matrix& m, bool transpose) {
    if (!transpose) return Factor(Put(m));
    return Transposed(Put(Tabulate(m.cols(), m.rows(), [&](int i, int j) { return m(j, i); })));
  };
  for (const int form : {0, 1, 2, 3}) {
    const MatrixView out = Put(c);
    device().Run(AddMatMat{.alpha = 0.5,
                           .a = factor(a, form % 2 == 1),
                           .b = factor(b, form >= 2),
                           .beta = -2,
                           .c = out});
    EXPECT_THAT(Get(out), MatrixNear(expected, kTolerance)) << form;
  }
}

TEST_P(OpsTest, AddMatMatMultipliesTheRoundedCopiesAndSumsInFp32) {
  const Matrix a = Rounded(RandomMatrix(19, 301, 1, 0.1F));
  const Matrix b = Rounded(RandomMatrix(23, 301, 2));
  MixedMatrix left = PutMixed(device(), RandomMatrix(19, 301, 1, 0.1F));
  MixedMatrix right = PutMixed(device(), RandomMatrix(23, 301, 2));
  const MatrixView out = Blank(19, 23);
  device().Run(AddMatMat{.a = left.view(), .b = Transposed(right.view()), .c = out});
  const Matrix expected = Tabulate(19, 23, [&](int i, int j) {
    return Sum(301, [&](int k) { return double{a(i, k)} * b(j, k); });
  });
  EXPECT_THAT(Get(out), MatrixNear(expected, 3 * kTolerance));
}

TEST_P(OpsTest, MismatchNamesTheOpAndBothSizes) {
  const AddVecToRows add{.row = PutRow(Matrix(1, 3)), .y = Blank(1, 2)};
  EXPECT_THAT([&] { device().Run(add); },
              FailsWith("AddVecToRows", "3 entries but y has 2 columns"));
  const AddMatMat product{.a = Blank(2, 3), .b = Blank(4, 5), .c = Blank(2, 5)};
  EXPECT_THAT([&] { device().Run(product); }, FailsWith("a is 2 x 3 and b is 4 x 5"));
}

TEST_P(OpsTest, ArithmeticInPlace) {
  for (const auto& shape : kShapes) {
    const int rows = shape.first;
    const int cols = shape.second;
    const Matrix x = RandomMatrix(rows, cols, 1);
    const Matrix v = RandomMatrix(1, cols, 2);
    const Matrix divisor = Tabulate(1, rows, [](int, int r) { return r + 2; });
    const MatrixView y = Blank(rows, cols);
    device().Run(AddMat{.alpha = 2, .x = Put(x), .beta = 0, .y = y});
    device().Run(AddMat{.x = Put(x), .beta = -1, .y = y});
    device().Run(AddVecToRows{.alpha = 0.5, .row = PutRow(v), .y = y});
    device().Run(MulColsVec{.scale = PutRow(v), .y = y});
    device().Run(DivRowsVec{.divisor = PutRow(divisor), .y = y});
    EXPECT_THAT(Get(y), MatrixNear(Tabulate(rows, cols,
                                            [&](int r, int c) {
                                              return (0.5 * v(0, c) - x(r, c)) * v(0, c) / (r + 2);
                                            }),
                                   kTolerance));
  }
}

TEST_P(OpsTest, SetZeroAddVecAndLogStayInsideTheirViews) {
  const MatrixView whole = Blank(3, 3);
  device().Run(Set{.value = 1, .y = whole});
  device().Run(SetZero{whole.RowRange(0, 2).ColRange(1, 1)});
  device().Run(AddVec{.alpha = 2, .x = whole.Row(0), .beta = 3, .y = whole.Row(2)});
  device().Run(ApplyLog{.floor = 1, .y = whole.RowRange(1, 1)});
  EXPECT_THAT(Get(whole),
              MatrixNear(MakeMatrix({{1, 0, 1}, {0.693147F, 0, 0.693147F}, {5, 3, 5}}), 1e-6F));
}

TEST_P(OpsTest, ActivationsWithBiasAndDerivatives) {
  for (const auto& shape : kShapes) {
    const int rows = shape.first;
    const int cols = shape.second;
    const Matrix x = RandomMatrix(rows, cols, 1, 30);
    const Matrix bias = RandomMatrix(1, cols, 2);
    const Matrix e = RandomMatrix(rows, cols, 3);
    const auto sigmoid = [&](int r, int c) {
      return 1 / (1 + std::exp(-1.0 * x(r, c) - bias(0, c)));
    };
    const auto tanh = [&](int r, int c) { return std::tanh(double{x(r, c)}); };
    MixedMatrix y(device(), rows, cols, true);
    const MatrixView diff = Blank(rows, cols);

    device().Run(Sigmoid{.x = Put(x), .bias = PutRow(bias), .y = y.view()});
    device().Run(DiffSigmoid{.y = y.view(), .y_diff = Put(e), .x_diff = diff});
    EXPECT_THAT(Get(y.view()), MatrixNear(Tabulate(rows, cols, sigmoid), kTolerance));
    EXPECT_EQ(RoundedToHost(device(), y.view()), Rounded(Get(y.view())));
    EXPECT_THAT(Get(diff), MatrixNear(Tabulate(rows, cols,
                                               [&](int r, int c) {
                                                 return e(r, c) * sigmoid(r, c) *
                                                        (1 - sigmoid(r, c));
                                               }),
                                      kTolerance));

    device().Run(Tanh{.x = Put(x), .y = y.view()});
    device().Run(DiffTanh{.y = y.view(), .y_diff = Put(e), .x_diff = diff});
    EXPECT_THAT(Get(y.view()), MatrixNear(Tabulate(rows, cols, tanh), kTolerance));
    EXPECT_THAT(
        Get(diff),
        MatrixNear(Tabulate(rows, cols,
                            [&](int r, int c) { return e(r, c) * (1 - tanh(r, c) * tanh(r, c)); }),
                   kTolerance));
  }
}

TEST_P(OpsTest, Sums) {
  for (const auto& shape : kShapes) {
    const int rows = shape.first;
    const int cols = shape.second;
    const Matrix x = RandomMatrix(rows, cols, 1, 0.1F);
    const Matrix e = RandomMatrix(rows, cols, 2);
    const VectorView of_rows = Blank(1, cols).Row(0);
    const VectorView of_cols = PutRow(Tabulate(1, rows, [](int, int r) { return r % 3; }));

    device().Run(AddRowSumMat{.alpha = 2, .x = Put(x), .sum = of_rows});
    EXPECT_THAT(Get(of_rows), MatrixNear(Tabulate(1, cols,
                                                  [&](int, int c) {
                                                    return 2 * Sum(rows,
                                                                   [&](int r) { return x(r, c); });
                                                  }),
                                         kTolerance));
    device().Run(AddColSumMat{.x = Put(x), .beta = 1, .sum = of_cols});
    EXPECT_THAT(Get(of_cols),
                MatrixNear(Tabulate(1, rows,
                                    [&](int, int r) {
                                      return r % 3 + Sum(cols, [&](int c) { return x(r, c); });
                                    }),
                           kTolerance));
    device().Run(DiagMatMat{
        .a = Put(x), .part = DiagMatMat::Part::kNegative, .b = Put(e), .diagonal = of_rows});
    EXPECT_THAT(Get(of_rows), MatrixNear(Tabulate(1, cols,
                                                  [&](int, int c) {
                                                    return Sum(rows, [&](int r) {
                                                      return std::min(x(r, c), 0.0F) * e(r, c);
                                                    });
                                                  }),
                                         kTolerance));
  }
}

TEST_P(OpsTest, SoftmaxOfLargeLogitsInPlace) {
  for (const auto& [rows, cols] : kShapes) {
    const Matrix x = RandomMatrix(rows, cols, 1, 60);
    const MatrixView y = Put(x);
    device().Run(Softmax{.x = y, .y = y});
    EXPECT_THAT(Get(y), MatrixNear(SoftmaxOf(x), kTolerance));
  }
}

TEST_P(OpsTest, FindRowMaxIdTakesTheFirstOfEquals) {
  Matrix x = Tabulate(3, 1500, [](int, int) { return -5; });
  x(1, 1499) = x(2, 1100) = x(2, 77) = -1;
  CuArray<int> ids(device(), 3);
  device().Run(FindRowMaxId{.x = Put(x), .ids = ids});
  EXPECT_THAT(ToHost(device(), ids), ElementsAre(0, 1499, 77));
}

/// A label, a soft target of mass 0.5 with a weight of 2, and no target.
class LossOpsTest : public DeviceTest {
 protected:
  static constexpr int kCols = 1031;

  BatchTargets Targets() {
    frames_ =
        CuArray<FrameTarget>(device(), std::vector<FrameTarget>{{0, 1, 1}, {1, 2, 2}, {3, 0, 1}});
    entries_ = CuArray<PosteriorEntry>(
        device(), std::vector<PosteriorEntry>{{1030, 1}, {7, 0.1F}, {3, 0.4F}});
    return {frames_, entries_};
  }
  static double Target(int r, int c) {
    if (r == 1) return c == 7 ? 0.1 : c == 3 ? 0.4 : 0;
    return r == 0 && c == 1030 ? 1 : 0;
  }

 private:
  CuArray<FrameTarget> frames_;
  CuArray<PosteriorEntry> entries_;
};

// A GPU has another kernel for aligned matrices.
TEST_P(LossOpsTest, CrossEntropyIsTheSameOnAlignedMatrices) {
  Matrix x = RandomMatrix(3, kCols, 1);
  x(0, 1030) = x(1, 3) = x(1, 900) = 9;
  const Matrix bias(1, kCols);
  CuArray<LossSums> expected_sums(device(), 3);
  const MatrixView expected = Blank(3, kCols);
  device().Run(SoftmaxXent{Put(x), PutRow(bias), Targets(), expected, expected_sums});
  for (const bool needs_floats : {true, false}) {
    CuArray<LossSums> sums(device(), 3);
    MixedMatrix in_place(device(), 3, kCols, /*with_rounded=*/true);
    const CuMatrix row(device(), bias);
    device().Run(CopyH2D{.from = x, .to = in_place.view()});
    device().Run(SoftmaxXent{in_place.view(), row.view().Row(0), Targets(), in_place.view(), sums,
                             needs_floats});
    if (needs_floats) {
      EXPECT_THAT(Get(in_place.values()), MatrixNear(Get(expected), kTolerance));
    }
    EXPECT_LT(RelativeError(RoundedToHost(device(), in_place.view()), Get(expected)), 4e-3);
    for (int r = 0; r < 3; ++r) {
      const LossSums row_sums = ToHost(device(), sums)[r];
      EXPECT_NEAR(row_sums.loss, ToHost(device(), expected_sums)[r].loss, kTolerance);
      EXPECT_EQ(row_sums.correct, (std::array{1, 1, 0}[r]));
    }
  }
}

TEST_P(LossOpsTest, CrossEntropyFusedAndPlain) {
  Matrix x = RandomMatrix(3, kCols, 1);
  x(0, 1030) = 9;
  const Matrix bias = RandomMatrix(1, kCols, 2, 0.1F);
  const Matrix y =
      SoftmaxOf(Tabulate(3, kCols, [&](int r, int c) { return x(r, c) + bias(0, c); }));
  for (const bool fused : {true, false}) {
    CuArray<LossSums> sums(device(), 3);
    CuArray<int> best(device(), 3);
    const MatrixView diff = Blank(3, kCols);
    if (fused) {
      device().Run(SoftmaxXent{Put(x), PutRow(bias), Targets(), diff, sums});
    } else {
      device().Run(FindRowMaxId{Put(y), best});
      device().Run(DiffXent{Put(y), best, Targets(), diff, sums});
    }
    EXPECT_THAT(
        Get(diff),
        MatrixNear(
            Tabulate(3, kCols, [&](int r, int c) { return r == 2 ? 0 : y(r, c) - Target(r, c); }),
            kTolerance));
    const std::vector<LossSums> rows = ToHost(device(), sums);
    EXPECT_NEAR(rows[0].loss, -std::log(y(0, 1030)), kTolerance);
    EXPECT_NEAR(rows[1].loss, -0.1 * std::log(y(1, 7)) - 0.4 * std::log(y(1, 3)), kTolerance);
    EXPECT_NEAR(rows[1].target_entropy, -0.1 * std::log(0.1) - 0.4 * std::log(0.4), kTolerance);
    EXPECT_THAT((std::array{rows[0].correct, rows[1].correct, rows[2].correct}),
                ElementsAre(1, 0, 0));
    EXPECT_THAT((std::array{rows[0].frames, rows[1].frames, rows[2].frames}),
                ElementsAre(1, 0.5, 0));
  }
}

TEST_P(LossOpsTest, SquaredError) {
  const Matrix y = RandomMatrix(3, kCols, 1, 0.01F);
  CuArray<LossSums> sums(device(), 3);
  const MatrixView diff = Blank(3, kCols);
  device().Run(DiffMse{Put(y), Targets(), diff, sums});
  const auto error = [&](int r, int c) { return (r == 1 ? 2 : 1) * (y(r, c) - Target(r, c)); };
  EXPECT_THAT(Get(diff), MatrixNear(Tabulate(3, kCols, error), kTolerance));
  EXPECT_NEAR(ToHost(device(), sums)[1].loss,
              Sum(kCols, [&](int c) { return std::pow(error(1, c), 2); }), kTolerance);
}

TEST_P(OpsTest, SpliceRepeatsTheEndsAndItsDerivativeDropsThem) {
  const CuArray<int> offsets(device(), std::vector{-1, 2});
  const MatrixView y = Blank(3, 4);
  const MatrixView x_diff = Blank(3, 2);
  device().Run(Splice{Put(MakeMatrix({{1, 2}, {3, 4}, {5, 6}})), offsets, y});
  device().Run(DiffSplice{y, offsets, x_diff});
  EXPECT_EQ(Get(y), MakeMatrix({{1, 2, 5, 6}, {1, 2, 5, 6}, {3, 4, 5, 6}}));
  EXPECT_EQ(Get(x_diff), MakeMatrix({{1, 2}, {3, 4}, {5, 6}}));
}

TEST_P(OpsTest, RandomizeSplicesWithinTheUtteranceFromTheCursor) {
  const CuArray<Example> examples(
      device(), std::vector<Example>{{0, 0, 1, {}}, {2, 2, 3, {5, 1, 2}}, {1, 0, 1, {6, 1, 3}}});
  const CuArray<int> offsets(device(), std::vector{-1, 0, 1});
  CuArray<int> cursor(device(), 1);
  CuArray<FrameTarget> targets(device(), 2);
  const MatrixView y = Blank(2, 3);
  device().Run(AdvanceCounter{cursor.data()});
  device().Run(Randomize{.frames = Put(MakeMatrix({{1}, {2}, {3}, {4}})),
                         .examples = examples,
                         .cursor = cursor.data(),
                         .offsets = offsets,
                         .shift = PutRow(MakeMatrix({{10, 20, 30}})),
                         .scale = PutRow(MakeMatrix({{1, 1, 2}})),
                         .y = y,
                         .targets = targets});
  EXPECT_EQ(Get(y), MakeMatrix({{13, 23, 68}, {11, 22, 64}}));
  EXPECT_EQ(ToHost(device(), targets)[1].first, 6);
}

Matrix DropoutOfOnes(Device& device, uint64_t key, int step) {
  const CuArray<int> counter(device, std::vector{step});
  CuMatrix y(device, 101, 403);
  device.Run(Set{.value = 1, .y = y});
  device.Run(Dropout{.x = y, .rate = 0.2F, .key = key, .step = counter.data(), .y = y});
  return ToHost(device, y);
}

TEST_P(OpsTest, DropoutKeepsTheMeanAndDependsOnKeyAndStepAlone) {
  constexpr uint64_t kKey = 0x123456789abcdef;
  const Matrix y = DropoutOfOnes(device(), kKey, 3);
  EXPECT_THAT(y.values(), testing::Each(testing::AnyOf(0, testing::FloatEq(1.25F))));
  // Four standard errors of 40,703 draws.
  EXPECT_NEAR(std::ranges::count(y.values(), 0) / (101.0 * 403), 0.2, 0.008);
  EXPECT_NE(y, DropoutOfOnes(device(), kKey, 4));
  EXPECT_NE(y, DropoutOfOnes(device(), kKey + 1, 3));
  Device cpu({.use_gpu = "no", .num_threads = 1});
  EXPECT_EQ(y, DropoutOfOnes(cpu, kKey, 3));
}

TEST_P(OpsTest, UpdateWithMomentumAndL2OnAlignedAndUnalignedMatrices) {
  const CuVector rate(device(), Vector{0.1F});
  const UpdateRule rule{.learn_rate = rate.data(), .rate_coef = 2, .momentum = 0.9F, .l2 = 0.5F};
  for (const auto& shape : kShapes) {
    const int rows = shape.first;
    const int cols = shape.second;
    const Matrix w = RandomMatrix(rows, cols, 1);
    const Matrix v = RandomMatrix(rows, cols, 2);
    const Matrix g = RandomMatrix(rows, cols, 3);
    const auto velocity = [&](int r, int c) { return 0.9 * v(r, c) + g(r, c); };
    const Matrix expected =
        Tabulate(rows, cols, [&](int r, int c) { return 0.9 * w(r, c) - 0.2 * velocity(r, c); });

    WeightsMatrix value(device(), rows, cols, /*is_split=*/true);
    value.Assign(w);
    CuMatrix state(device(), v);
    const CuMatrix gradient(device(), g);
    device().Run(Update{gradient, {rule, value.view(), state}});
    EXPECT_THAT(value.ToHost(), MatrixNear(expected, kTolerance));
    EXPECT_THAT(Get(state), MatrixNear(Tabulate(rows, cols, velocity), kTolerance));

    const MatrixView unaligned = Put(w);
    device().Run(Update{Put(g), {rule, unaligned, Put(v)}});
    EXPECT_THAT(Get(unaligned), MatrixNear(expected, kTolerance));
  }
}

TEST_P(OpsTest, LayerNormOfRowsThatAreFarFromZero) {
  for (const auto& [rows, cols] : kShapes) {
    Matrix x = RandomMatrix(rows, cols, 1);
    for (float& value : x.values()) value += 30;
    const Matrix gain = RandomMatrix(1, cols, 2);
    const Matrix bias = RandomMatrix(1, cols, 3);
    Matrix expected(rows, cols);
    for (int r = 0; r < rows; ++r) {
      const double mean = Sum(cols, [&](int c) { return x(r, c); }) / cols;
      const double variance = Sum(cols, [&](int c) { return std::pow(x(r, c) - mean, 2); }) / cols;
      for (int c = 0; c < cols; ++c)
        expected(r, c) = gain(0, c) * (x(r, c) - mean) / std::sqrt(variance + 0.01) + bias(0, c);
    }
    CuArray<RowMoments> moments(device(), rows);
    const MatrixView y = Blank(rows, cols);
    device().Run(LayerNorm{Put(x), PutRow(gain), PutRow(bias), 0.01F, moments, y});
    EXPECT_THAT(Get(y), MatrixNear(expected, 10 * kTolerance));  // the mean is a float near 30
  }
}

TEST_P(OpsTest, L1StopsAWeightAtZero) {
  const CuVector rate(device(), Vector{1});
  const MatrixView w = Put(MakeMatrix({{1, -1, 0.125, 0}}));
  device().Run(RowSumUpdate{Put(MakeMatrix({{0.25, 0, 0, 1}, {0.25, 0, 0, 1}})),
                            {{.learn_rate = rate.data(), .l1 = 0.25}, w}});
  EXPECT_EQ(Get(w), MakeMatrix({{0.25, -0.75, 0, -2}}));
}

TEST_P(OpsTest, TwoRowSumUpdatesRoundAsEachDoesAlone) {
  const CuVector rate(device(), Vector{0.5});
  for (const auto& [rows, cols] : {std::pair{1, 1}, {19, 37}, {301, 130}}) {
    SCOPED_TRACE(rows);
    const auto update = [&](int seed) {
      return RowSumUpdate{Put(RandomMatrix(rows, cols, seed)),
                          {{rate.data()}, Put(RandomMatrix(1, cols, seed + 1))}};
    };
    const RowSumUpdate first = update(1);
    const RowSumUpdate second = update(3);
    device().Run(TwoRowSumUpdates{first.x, second.x, first.target, second.target});
    for (const auto& [together, alone] : {std::pair{first, update(1)}, {second, update(3)}}) {
      device().Run(alone);
      EXPECT_EQ(Get(together.target.value.floats()), Get(alone.target.value.floats()));
    }
  }
}

TEST_P(OpsTest, LimitRowNormsLeavesShortRowsAlone) {
  const MatrixView w = Put(MakeMatrix({{6, -8}, {3, 0}}));
  device().Run(LimitRowNorms{.max_norm = 5, .y = w});
  EXPECT_THAT(Get(w), MatrixNear(MakeMatrix({{3, -4}, {3, 0}}), kTolerance));
}

DOPPIO_ON_ALL_DEVICES(OpsTest);
DOPPIO_ON_ALL_DEVICES(LossOpsTest);

}  // namespace
}  // namespace doppio

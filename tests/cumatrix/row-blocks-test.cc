// A TDNN's products and the ops of a batch norm against double precision.
#include <cmath>
#include <deque>

#include "cumatrix/multiply-then.h"
#include "cumatrix/ops/batch-norm.h"
#include "cumatrix/ops/layer-norm-block.h"
#include "cumatrix/ops/pad-column-blocks.h"
#include "cumatrix/ops/tap-products.h"
#include "support/device-fixture.h"
#include "support/matrices.h"

namespace doppio {
namespace {

struct Shape {
  int rows;
  int cols;
  int depth;
  int terms;
};

// On a GPU they take both kernels, every tile, one or two splits, and in the last case cuBLAS.
constexpr std::array<Shape, 10> kShapes = {{{7, 4, 8, 1},
                                            {133, 100, 40, 3},
                                            {259, 160, 520, 2},
                                            {301, 96, 1032, 2},
                                            {1022, 388, 96, 2},
                                            {9100, 260, 24, 1},
                                            {8710, 92, 11, 2},
                                            {140, 67, 13, 2},
                                            {270, 130, 410, 2},
                                            {70, 16, 8, 9}}};
constexpr int kStreams = 7;

class RowBlocksTest : public DeviceTest {
 protected:
  /// Its values are rounded, and so come back exactly.
  MixedView PutRounded(Matrix& host) {
    for (float& value : host.values()) value = ToFloat(ToBf16(value));
    const MixedView view = kept_.emplace_back(device(), host.rows(), host.cols(), true).view();
    device().Run(CopyH2D{.from = host, .to = view});
    UpdateRounded(device(), view);
    return MixedView::RoundedOnly(view.rounded());
  }
  MatrixView Zeros(int rows, int cols) {
    return kept_.emplace_back(device(), rows, cols, false).view();
  }

  /// Term k lacks its first k rows. `expected` gets the sum.
  ProductSum MakeSum(const Shape& shape, bool transposes, Matrix& expected) {
    ProductSum sum{shape.rows, shape.cols};
    std::vector<double> totals(size_t(shape.rows) * shape.cols);
    for (int k = 0; k < shape.terms; ++k) {
      Matrix a = RandomMatrix(shape.rows - k, shape.depth, k);
      Matrix b = transposes ? RandomMatrix(shape.cols, shape.depth, 20 + k, 0.1F)
                            : RandomMatrix(shape.depth, shape.cols, 20 + k, 0.1F);
      const Factor left = PutRounded(a);
      const Factor right = PutRounded(b);
      sum.terms.push_back({left, transposes ? Transposed(right) : right, k});
      const float* weights = b.values().data();
      for (int r = 0; r < a.rows(); ++r) {
        const float* row = a.Row(r).data();
        double* to = &totals[size_t(r + k) * shape.cols];
        for (int c = 0; c < shape.cols; ++c) {
          for (int d = 0; d < shape.depth; ++d)
            to[c] +=
                double{row[d]} * weights[transposes ? c * shape.depth + d : d * shape.cols + c];
        }
      }
    }
    expected = Matrix(shape.rows, shape.cols, Vector(totals.begin(), totals.end()));
    return sum;
  }

  /// Stream s has s steps of padding.
  RowMask MaskFor(int rows) {
    std::vector<StreamPiece> pieces(kStreams);
    for (int s = 0; s < kStreams; ++s) pieces[s].length = std::max(rows / kStreams - s, 0);
    pieces_ = CuArray<StreamPiece>(device(), pieces);
    return RowMask({pieces_});
  }
  static bool IsReal(int r, int rows) { return r / kStreams < rows / kStreams - r % kStreams; }

  /// Of each column; how they are spread over the blocks is left to the kernel.
  Matrix Totals(MatrixView block_sums) {
    const Matrix sums = Get(block_sums);
    Matrix totals(1, sums.cols());
    for (int r = 0; r < sums.rows(); ++r) {
      for (int c = 0; c < sums.cols(); ++c) totals(0, c) += sums(r, c);
    }
    return totals;
  }

  /// The mean over the real rows of term(r, c), for each column.
  template <typename Term>
  static Matrix ColumnMeans(const Shape& shape, const Term& term) {
    Matrix means(1, shape.cols);
    for (int c = 0; c < shape.cols; ++c) {
      double sum = 0;
      int count = 0;
      for (int r = 0; r < shape.rows; ++r) {
        if (!IsReal(r, shape.rows)) continue;
        sum += term(r, c);
        ++count;
      }
      means(0, c) = sum / count;
    }
    return means;
  }

 private:
  std::deque<MixedMatrix> kept_;
  CuArray<StreamPiece> pieces_;
};

TEST_P(RowBlocksTest, ProductsAreAddedAtTheirRowsWithABypass) {
  if (!HasMixed()) return;
  for (const Shape& shape : kShapes) {
    SCOPED_TRACE(shape.rows);
    Matrix expected;
    const ProductSum sum = MakeSum(shape, /*transposes=*/false, expected);
    Matrix bypass = RandomMatrix(shape.rows - 3, shape.cols, 9);
    const MatrixView y = Zeros(shape.rows, shape.cols);
    SumProductsThen(device(), sum,
                    AddPlaced{.beta = 0.5F, .other = {PutRounded(bypass), 2}, .y = y}, {});
    for (int r = 0; r < bypass.rows(); ++r) {
      for (int c = 0; c < shape.cols; ++c) expected(r + 2, c) += 0.5F * bypass(r, c);
    }
    EXPECT_THAT(Get(y), MatrixNear(expected, 1e-4));
  }
}

TEST_P(RowBlocksTest, TheEpilogueTakesTheMomentsOfTheRealRows) {
  if (!HasMixed()) return;
  for (const Shape& shape : kShapes) {
    SCOPED_TRACE(shape.rows);
    Matrix x;
    const ProductSum sum = MakeSum(shape, /*transposes=*/true, x);
    const Matrix bias = RandomMatrix(1, shape.cols, 5);
    const MatrixView y = Zeros(shape.rows, shape.cols);
    const MatrixView sums = Blank(CeilDiv(shape.rows, kBlockRows), 2 * shape.cols + 1);
    const MatrixView moments = Zeros(BatchMoments::kRows, shape.cols);
    SumProductsThen(device(), sum,
                    SumMoments{.bias = PutRow(bias),
                               .rectifies = true,
                               .y = y,
                               .mask = MaskFor(shape.rows),
                               .block_sums = sums},
                    {});
    device().Run(FinishMoments{sums, 1e-3F, BatchMoments(moments)});

    for (int r = 0; r < shape.rows; ++r) {
      for (int c = 0; c < shape.cols; ++c) x(r, c) = std::max(x(r, c) + bias(0, c), 0.0F);
    }
    const Matrix mean = ColumnMeans(shape, [&](int r, int c) { return x(r, c); });
    const Matrix variance =
        ColumnMeans(shape, [&](int r, int c) { return std::pow(x(r, c) - mean(0, c), 2); });
    EXPECT_THAT(Get(y), MatrixNear(x, 1e-4));
    EXPECT_THAT(Get(moments.RowRange(BatchMoments::kMean, 1)), MatrixNear(mean, 1e-4));
    EXPECT_THAT(Get(moments.RowRange(BatchMoments::kVariance, 1)), MatrixNear(variance, 1e-3));
  }
}

TEST_P(RowBlocksTest, TheBackwardEpilogueAndItsOwnOpTakeTheSameSums) {
  if (!HasMixed()) return;
  for (const Shape& shape : kShapes) {
    SCOPED_TRACE(shape.rows);
    Matrix diff;
    const ProductSum sum = MakeSum(shape, /*transposes=*/false, diff);
    Matrix input = RandomMatrix(shape.rows, shape.cols, 3);
    Matrix other = RandomMatrix(shape.rows, shape.cols, 4);
    const SumNormDiffs op{
        .beta = 2,
        .other = {PutRounded(other)},
        .y = Zeros(shape.rows, shape.cols),
        .input = PutRounded(input),
        .moments = BatchMoments(Put(RandomMatrix(BatchMoments::kRows, shape.cols, 6))),
        .block_sums = Blank(CeilDiv(shape.rows, kBlockRows), 2 * shape.cols + 1)};
    SumProductsThen(device(), sum, op, {});
    const Matrix fused = Totals(op.block_sums);
    SumNormDiffs alone = op;
    alone.x = {Put(diff)};
    device().Run(alone);
    EXPECT_LT(RelativeError(fused, Totals(op.block_sums)), 1e-5);
  }
}

TEST_P(RowBlocksTest, ColumnsBesideAnOddWidthAreLeftAlone) {
  if (!HasMixed()) return;
  for (const Shape& shape : {Shape{140, 67, 13, 2}, {270, 129, 410, 2}}) {
    Matrix expected;
    const ProductSum sum = MakeSum(shape, /*transposes=*/true, expected);
    const MatrixView wider = Zeros(shape.rows, shape.cols + 3);
    device().Run(Set{.value = 7, .y = wider});
    const MatrixView y = wider.ColRange(0, shape.cols);
    SumProductsThen(device(), sum, AddPlaced{.y = y}, {});
    EXPECT_THAT(Get(y), MatrixNear(expected, 1e-4));
    device().Run(AddPlaced{.x = {PutRounded(expected)}, .y = y});
    EXPECT_THAT(Get(y), MatrixNear(expected, 0));
    EXPECT_THAT(Get(wider.ColRange(shape.cols, 3)).values(), testing::Each(7));
  }
}

TEST_P(RowBlocksTest, BlocksOfColumnsAreSpacedOut) {
  Matrix x(2, 6, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12});
  Matrix before(2, 9);
  const MixedView y = PutRounded(before);
  device().Run(PadColumnBlocks{PutRounded(x).rounded(), 3, y.rounded()});
  const MatrixView floats = Zeros(2, 9);
  device().Run(AddPlaced{.x = {y}, .y = floats});
  EXPECT_THAT(
      Get(floats),
      MatrixNear(Matrix(2, 9, {1, 2, 0, 3, 4, 0, 5, 6, 0, 7, 8, 0, 9, 10, 0, 11, 12, 0}), 0));
}

TEST_P(RowBlocksTest, StepsAreTakenAndSpread) {
  if (!HasMixed()) return;
  constexpr int kSteps = 9;
  constexpr int kCols = 72;
  // From 16 streams on, a GPU runs its packed kernel.
  for (const int streams : {1, 5, 16, 17, 45}) {
    SCOPED_TRACE(streams);
    Matrix x = RandomMatrix(kSteps * streams, kCols, 1);
    const MixedView from = PutRounded(x);
    const MatrixView fewer = Zeros(3 * streams, kCols);
    const MatrixView more = Zeros(30 * streams, kCols);
    device().Run(AddPlaced{.x = {from, 0, {.streams = streams, .take = 3}}, .y = fewer});
    device().Run(AddPlaced{.x = {from, 2 * streams, {.streams = streams, .spread = 3}}, .y = more});
    Matrix taken(fewer.rows(), kCols);
    Matrix spread(more.rows(), kCols);
    for (int r = 0; r < x.rows(); ++r) {
      const int step = r / streams;
      if (step % 3 == 0)
        std::ranges::copy(x.Row(r), taken.Row(step / 3 * streams + r % streams).begin());
      std::ranges::copy(x.Row(r), spread.Row((2 + 3 * step) * streams + r % streams).begin());
    }
    EXPECT_THAT(Get(fewer), MatrixNear(taken, 0));
    EXPECT_THAT(Get(more), MatrixNear(spread, 0));
  }
}

TEST_P(RowBlocksTest, TheRowsOfATallMatrixAreSummed) {
  if (!HasMixed()) return;
  for (const int cols : {1, 67, 260}) {
    Matrix x = RandomMatrix(2051, cols, 1);
    const MatrixView sums = Blank(CeilDiv(x.rows(), kBlockRows), cols + 1);
    device().Run(SumBlocks{PutRounded(x), sums});
    EXPECT_THAT(Totals(sums.ColRange(0, cols)), MatrixNear(Totals(Put(x)), 1e-3));
  }
}

TEST_P(RowBlocksTest, TheGradientsOfAllTapsAreTheirProducts) {
  if (!HasOwnProducts(device().gpu_limits())) GTEST_SKIP() << "the op needs Ampere or later";
  // Here `depth` is the width of a tap.
  for (const auto [rows, cols, depth, terms] : {Shape{9, 8, 3, 1},
                                                {700, 133, 40, 3},
                                                {4101, 130, 97, 2},
                                                {1200, 270, 160, 2},
                                                {12301, 70, 20, 2},
                                                {300, 64, 64, 6}}) {
    for (const bool transposes : {false, true}) {
      Matrix a = RandomMatrix(rows, cols, 1);
      TapProducts op{.a = PutRounded(a), .transposes = transposes};
      for (int k = 0; k < terms; ++k) {
        Matrix b = RandomMatrix(rows - 5, depth, 2 + k);
        op.taps.push_back({PutRounded(b), k, transposes ? Blank(depth, cols) : Blank(cols, depth)});
      }
      ASSERT_TRUE(op.Fits(device().gpu_limits()));
      device().Run(op);
      for (const auto& [b, first_row, c] : op.taps) {
        const Factor part = op.a.RowRange(first_row, b.rows());
        const MatrixView expected = Zeros(c.rows(), c.cols());
        device().Run(AddMatMat{
            .a = Transposed(transposes ? b : part), .b = transposes ? part : b, .c = expected});
        EXPECT_LT(RelativeError(Get(c), Get(expected)), 1e-5) << rows << " rows";
      }
    }
  }
}

TEST_P(RowBlocksTest, ALayerNormBlockIsItsParts) {
  const CuArray<int> step(device(), 1);
  for (const int cols : {1, 37, 128, 1021, 4100}) {
    SCOPED_TRACE(cols);
    constexpr int kRows = 9;
    const auto aligned = [&](int rows, int seed) {
      const MatrixView matrix = Zeros(rows, cols);
      device().Run(CopyH2D{.from = RandomMatrix(rows, cols, seed).view(), .to = matrix});
      return matrix;
    };
    CuArray<RowMoments> moments(device(), kRows);
    const DropoutMask dropout{0.3F, 5, step.data()};
    const LayerNorm norm{aligned(kRows, 1), aligned(1, 2).Row(0), aligned(1, 3).Row(0), 1e-3F,
                         moments,           Zeros(kRows, cols)};
    const auto run_parts = [&](const auto& op) {
      op.ForEachPart([&](const auto& part) { device().Run(part); });
    };
    device().Run(LayerNormBlock{norm, dropout});
    const Matrix y = Get(norm.y);
    run_parts(LayerNormBlock{norm, dropout});
    EXPECT_THAT(y, MatrixNear(Get(norm.y), 1e-4));

    // With fewer rows of terms than rows, a GPU's blocks take one or several each.
    const auto backward = [&] {
      const MatrixView y_diff = aligned(kRows, 4);
      return DiffLayerNormBlock{
          y_diff, dropout,       {norm.x, norm.gain, moments, y_diff, Zeros(kRows, cols)},
          true,   aligned(5, 5), aligned(5, 6)};
    };
    const DiffLayerNormBlock fused = backward();
    const DiffLayerNormBlock plain = backward();
    device().Run(fused);
    run_parts(plain);
    EXPECT_THAT(Get(fused.norm.x_diff), MatrixNear(Get(plain.norm.x_diff), 1e-4));
    EXPECT_THAT(Totals(fused.gain_terms), MatrixNear(Totals(plain.gain_terms), 1e-4));
    EXPECT_THAT(Totals(fused.bias_terms), MatrixNear(Totals(plain.bias_terms), 1e-4));
  }
}

DOPPIO_ON_ALL_DEVICES(RowBlocksTest);

}  // namespace
}  // namespace doppio

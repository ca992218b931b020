// The CPU's packed product against double precision, on sizes that leave every kind of edge.
#include <array>
#include <limits>
#include <random>

#include "cumatrix/cu-matrix.h"
#include "cumatrix/multiply-then.h"
#include "cumatrix/ops/activations.h"
#include "cumatrix/ops/update.h"
#include "support/device-fixture.h"
#include "support/instruction-set-fixture.h"
#include "support/matrices.h"

namespace doppio {
namespace {

struct Shape {
  int rows;
  int cols;
  int depth;
};

/// A matrix amid NaNs, which spoil any result that reads beyond it.
class Framed {
 public:
  Framed(Device& device, const Matrix& host, bool with_rounded)
      : whole_(device, host.rows() + 2, host.cols() + 3, with_rounded),
        view_(whole_.view().RowRange(1, host.rows()).ColRange(1, host.cols())) {
    device.Run(Set{.value = std::numeric_limits<float>::quiet_NaN(), .y = whole_.view()});
    CopyAndRound(device, host, view_);
  }

  const MixedView& view() const { return view_; }
  int NumbersInAll() const {
    const ConstMatrixView values = whole_.values();
    int count = 0;
    for (int r = 0; r < values.rows(); ++r) {
      for (const float value : values.Row(r)) count += std::isnan(value) ? 0 : 1;
    }
    return count;
  }

 private:
  MixedMatrix whole_;
  MixedView view_;
};

double At(const Factor& factor, int r, int c) {
  if (factor.is_transposed()) std::swap(r, c);
  return factor.is_bf16() ? ToFloat(factor.stored<Bf16>()(r, c)) : factor.stored<float>()(r, c);
}

/// Bits 0 and 1 of `form` transpose a and b, and bit 2 makes them bfloat16.
struct Operands {
  Operands(Device& device, Shape shape, int form)
      : left(device, Stored(shape.rows, shape.depth, (form & 1) != 0, 1), form >= 4),
        right(device, Stored(shape.depth, shape.cols, (form & 2) != 0, 2), form >= 4),
        a((form & 1) != 0 ? Transposed(left.view()) : left.view()),
        b((form & 2) != 0 ? Transposed(right.view()) : right.view()) {}

  static Matrix Stored(int rows, int cols, bool is_transposed, int seed) {
    return RandomMatrix(is_transposed ? cols : rows, is_transposed ? rows : cols, seed, 0.3F);
  }

  Framed left;
  Framed right;
  Factor a;
  Factor b;
};

void ExpectProduct(Device& device, Shape shape, int form) {
  SCOPED_TRACE(fmt::format("{} x {} x {}, form {}", shape.rows, shape.cols, shape.depth, form));
  const Operands x(device, shape, form);
  const Matrix before = RandomMatrix(shape.rows, shape.cols, 3);
  const Framed c(device, before, false);
  device.Run(AddMatMat{.alpha = 0.5, .a = x.a, .b = x.b, .beta = -2, .c = c.view()});
  ASSERT_EQ(c.NumbersInAll(), shape.rows * shape.cols);
  // Of a large result, a lattice that meets every row and column.
  const int gap = std::min({shape.rows, shape.cols, 1 + shape.rows * shape.cols / 500});
  for (int r = 0; r < shape.rows; ++r) {
    for (int j = r % std::max(gap, 1); j < shape.cols; j += gap) {
      double sum = 0;
      for (int k = 0; k < shape.depth; ++k) sum += At(x.a, r, k) * At(x.b, k, j);
      ASSERT_NEAR(c.view()(r, j), 0.5 * sum - 2 * before(r, j), 2e-5) << r << ", " << j;
    }
  }
}

using CpuProductTest = InstructionSetTest;

TEST_P(CpuProductTest, SmallOddShapesInEveryForm) {
  Device device({.use_gpu = "no", .num_threads = 1});
  std::mt19937 random(1);
  const auto up_to = [&](int most) { return static_cast<int>(random() % most) + 1; };
  for (int i = 0; i < 160; ++i) ExpectProduct(device, {up_to(20), up_to(135), up_to(70)}, i % 8);
  for (int form = 0; form < 8; ++form) {
    for (const Shape shape : {Shape{0, 3, 2}, {3, 0, 2}, {3, 2, 0}, {1, 1, 1}}) {
      ExpectProduct(device, shape, form);
    }
  }
}

// AMX works in halves of 16 rows and columns, and in steps of 32 values of depth.
TEST_P(CpuProductTest, EitherSideOfEveryEdgeOfALargeTile) {
  Device device({.use_gpu = "no", .num_threads = 1});
  int count = 0;
  for (const int rows : {15, 16, 17, 32, 33, 48, 49}) {
    for (const int cols : {16, 17, 32, 33, 49}) {
      for (const int depth : {30, 31, 32, 33, 64}) {
        ExpectProduct(device, {rows, cols, depth}, 4 + count++ % 4);
      }
    }
  }
}

TEST_P(CpuProductTest, NansOfAnEarlierProductDoNotLinger) {
  Device device({.use_gpu = "no", .num_threads = 1});
  MixedMatrix nans(device, 128, 128, /*with_rounded=*/true);
  device.Run(Set{.value = std::numeric_limits<float>::quiet_NaN(), .y = nans.view()});
  CuMatrix c(device, 128, 128);
  for (int form = 4; form < 8; ++form) {
    device.Run(AddMatMat{.a = Transposed(nans.view()), .b = nans.view(), .c = c});
    ExpectProduct(device, {19, 37, 35}, form);
  }
}

TEST_P(CpuProductTest, SeveralBlocksEachWayOnThreeThreads) {
  Device device({.use_gpu = "no", .num_threads = 3});
  for (int form = 0; form < 8; ++form) {
    ExpectProduct(device, {7, 1601, 37}, form);
    ExpectProduct(device, {53, 201, 1027}, form);
  }
  ExpectProduct(device, {1601, 5, 513}, 0);
  ExpectProduct(device, {1601, 5, 515}, 5);
}

TEST_P(CpuProductTest, ThreadsDoNotChangeOurSums) {
  if (GetParam() == 0) GTEST_SKIP() << "OpenBLAS makes no such promise";
  for (const int form : {1, 5, 6}) {
    std::vector<Matrix> results;
    for (const int threads : {1, 2, 5}) {
      Device device({.use_gpu = "no", .num_threads = threads});
      const Operands x(device, {131, 203, 601}, form);
      CuMatrix c(device, 131, 203);
      device.Run(AddMatMat{.a = x.a, .b = x.b, .c = c});
      results.push_back(ToHost(device, c));
    }
    EXPECT_TRUE(results[0] == results[1] && results[0] == results[2]) << "form " << form;
  }
}

TEST_P(CpuProductTest, DenormalsAreZeroInsideAnOpAlone) {
  if (GetParam() == 0) GTEST_SKIP() << "OpenBLAS runs its own threads";
  Device device({.use_gpu = "no", .num_threads = 1});
  const Matrix tiny = MakeMatrix({{1e-20F}});
  Matrix square(1, 1);
  device.Run(AddMatMat{.a = tiny, .b = tiny, .c = square});
  EXPECT_EQ(square(0, 0), 0);
  EXPECT_GT(tiny(0, 0) * tiny(0, 0), 0);
}

TEST_P(CpuProductTest, AnEpilogueDoesWhatItsOpDoesAfterwards) {
  Device device({.use_gpu = "no", .num_threads = 2});
  const Shape shape{67, 141, 521};
  const Operands x(device, shape, 6);
  const CuVector rate(device, std::vector<float>{0.1F});
  const Matrix bias = RandomMatrix(1, shape.cols, 4);

  // make(the product, two matrices to work on) gives the second op.
  const auto expect_same = [&](const auto& make) {
    std::array<std::vector<Matrix>, 2> results;
    for (const bool fuses : {false, true}) {
      CuMatrix c(device, shape.rows, shape.cols);
      const Framed first(device, RandomMatrix(shape.rows, shape.cols, 5), true);
      const Framed second(device, RandomMatrix(shape.rows, shape.cols, 6), false);
      const AddMatMat product{.a = x.a, .b = x.b, .c = c};
      const auto then = make(c.view(), first.view(), second.view());
      if (fuses) {
        MultiplyThen(device, product, then);
      } else {
        device.Run(product);
        device.Run(then);
      }
      EXPECT_EQ(first.NumbersInAll(), shape.rows * shape.cols);
      results[fuses] = {ToHost(device, first.view()), ToHost(device, second.view()),
                        RoundedToHost(device, first.view())};
    }
    // The compiler may join a multiplication and an addition in one loop and not in the other,
    // which now and then moves a rounded copy by its last place.
    EXPECT_THAT(results[1][0], MatrixNear(results[0][0], 1e-6F));
    EXPECT_THAT(results[1][1], MatrixNear(results[0][1], 1e-6F));
    EXPECT_LT(RelativeError(results[1][2], results[0][2]), 1e-3);
  };
  expect_same([&](MatrixView c, const MixedView& y, MatrixView /*unused*/) {
    return Tanh{.x = c, .bias = bias.Row(0), .y = y};
  });
  expect_same([&](MatrixView c, const MixedView& x_diff, MatrixView y) {
    return DiffSigmoid{.y = y, .y_diff = c, .x_diff = x_diff};
  });
  expect_same([&](MatrixView c, const MixedView& value, MatrixView velocity) {
    const UpdateRule rule{rate.data(), 1, /*momentum=*/0.9F, /*l1=*/0.5F, /*l2=*/0.1F, /*clip=*/3};
    return Update{.gradient = c, .target = {rule, value.values(), velocity}};
  });
}

DOPPIO_ON_ALL_INSTRUCTION_SETS(CpuProductTest);

}  // namespace
}  // namespace doppio

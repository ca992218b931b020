// The GPU's own product against double precision. The CPU runs the same tests.
#include <limits>
#include <random>
#include <set>

#include "cumatrix/gpu-limits.h"
#include "cumatrix/multiply-then.h"
#include "cumatrix/ops/activations.h"
#include "cumatrix/ops/rbm.h"
#include "cumatrix/ops/update.h"
#include "cumatrix/weights-matrix.h"
#include "support/device-fixture.h"
#include "support/matrices.h"

namespace doppio {
namespace {

struct Shape {
  int rows;
  int cols;
  int depth;
};

constexpr std::array<Shape, 11> kShapes = {{{1, 1, 1},
                                            {50, 25, 10},
                                            {67, 141, 263},
                                            {130, 70, 521},
                                            {70, 65, 1100},
                                            {33, 61, 4037},
                                            {1091, 1029, 70},
                                            {256, 2201, 90},
                                            {300, 333, 4200},
                                            {521, 600, 4100},
                                            {250, 1921, 1700}}};

/// A matrix amid NaNs, which spoil any result that reads beyond it. A `margin` of 8 columns leaves
/// it aligned.
class Framed {
 public:
  Framed(Device& device, const Matrix& host, bool with_rounded, int margin = 8)
      : device_(device),
        whole_(device, host.rows() + 2, host.cols() + 2 * margin, with_rounded),
        view_(whole_.view().RowRange(1, host.rows()).ColRange(margin, host.cols())) {
    device.Run(Set{.value = std::numeric_limits<float>::quiet_NaN(), .y = whole_.view()});
    device.Run(CopyH2D{.from = host, .to = view_});
    UpdateRounded(device, view_);
  }

  const MixedView& view() const { return view_; }

  /// Also checks the frame and the rounded copy.
  Matrix Values() const {
    const Matrix whole = ToHost(device_, whole_.values());
    EXPECT_EQ(std::ranges::count_if(whole.values(), [](float x) { return !std::isnan(x); }),
              view_.size());
    Matrix values = ToHost(device_, view_);
    if (view_.has_rounded()) {
      EXPECT_TRUE(std::ranges::equal(values.values(), RoundedToHost(device_, view_).values(), {},
                                     [](float x) { return ToFloat(ToBf16(x)); }));
    }
    return values;
  }

 private:
  Device& device_;
  MixedMatrix whole_;
  MixedView view_;
};

/// Bits 0 and 1 of `form` transpose a and b.
class Operands {
 public:
  Operands(Device& device, Shape shape, int form, int margin = 8)
      : form_(form),
        left_(Stored(shape.rows, shape.depth, form & 1, 1)),
        right_(Stored(shape.depth, shape.cols, form & 2, 2)),
        a_(device, left_, true, margin),
        b_(device, right_, true, margin) {}

  AddMatMat Into(const MixedView& c) const {
    return {.a = (form_ & 1) != 0 ? Transposed(a_.view()) : a_.view(),
            .b = (form_ & 2) != 0 ? Transposed(b_.view()) : b_.view(),
            .c = c};
  }

  const MixedView& stored_a() const { return a_.view(); }

  double Sum(int r, int c) const {
    const auto at = [](const Matrix& matrix, int transposes, int i, int j) {
      return double{ToFloat(ToBf16(transposes != 0 ? matrix(j, i) : matrix(i, j)))};
    };
    const int depth = (form_ & 1) != 0 ? left_.rows() : left_.cols();
    double sum = 0;
    for (int k = 0; k < depth; ++k) sum += at(left_, form_ & 1, r, k) * at(right_, form_ & 2, k, c);
    return sum;
  }

 private:
  static Matrix Stored(int rows, int cols, int transposes, int seed) {
    return RandomMatrix(transposes != 0 ? cols : rows, transposes != 0 ? rows : cols, seed, 0.3F);
  }

  int form_;
  Matrix left_;
  Matrix right_;
  Framed a_;
  Framed b_;
};

class ProductTest : public DeviceTest {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    if (!IsSkipped() && !HasFailure()) HasMixed();
  }

  /// The large shapes would take a CPU long, and it has tests of its own.
  std::span<const Shape> shapes() {
    return std::span(kShapes).first(device().is_gpu() ? kShapes.size() : 3);
  }

  /// make(the product, two matrices to work on) gives the second op.
  template <typename Make>
  void ExpectFusedAsApart(const Operands& x, Shape shape, int margin, const Make& make) {
    std::array<std::array<Matrix, 2>, 2> results;
    for (const bool fuses : {false, true}) {
      CuMatrix c(device(), shape.rows, shape.cols);
      const Framed first(device(), RandomMatrix(shape.rows, shape.cols, 5), true, margin);
      const Framed second(device(), RandomMatrix(shape.rows, shape.cols, 6), false, margin);
      MultiplyThen(device(), x.Into(c), make(c.view(), first.view(), second.view()), fuses);
      results[fuses] = {first.Values(), second.Values()};
    }
    // The two may add up in different orders.
    EXPECT_LT(RelativeError(results[1][0], results[0][0]), 1e-5);
    EXPECT_LT(RelativeError(results[1][1], results[0][1]), 1e-5);
  }
};

TEST_P(ProductTest, OddShapesInEveryForm) {
  for (const Shape shape : shapes()) {
    const Matrix before = RandomMatrix(shape.rows, shape.cols, 3);
    for (int form = 0; form < 5; ++form) {
      SCOPED_TRACE(fmt::format("{} x {} x {}, form {}", shape.rows, shape.cols, shape.depth, form));
      const Operands x(device(), shape, form);
      const Framed c(device(), before, /*with_rounded=*/form < 4, /*margin=*/form == 3 ? 1 : 8);
      AddMatMat product = x.Into(c.view());
      product.alpha = 0.5;
      product.beta = -2;
      device().Run(product);
      const Matrix result = c.Values();
      // A lattice that meets every row and column. Tensor cores cut their sums off, not round them.
      const int gap = std::min(shape.rows, shape.cols);
      for (int r = 0; r < shape.rows; ++r) {
        for (int j = r % gap; j < shape.cols; j += gap) {
          ASSERT_NEAR(result(r, j), 0.5 * x.Sum(r, j) - 2 * before(r, j), 1e-4) << r << ", " << j;
        }
      }
    }
  }
}

TEST_P(ProductTest, CublasTakesOddEdgesApart) {
  if (!device().is_gpu()) return;
  for (int form = 0; form < 4; ++form) {
    // Enough arithmetic for several calls, and factors that our own kernel can't copy.
    const Shape shape = form % 2 == 0 ? Shape{4099, 333, 397} : Shape{397, 333, 4101};
    const Matrix before = RandomMatrix(shape.rows, shape.cols, 3);
    const Operands x(device(), shape, form, /*margin=*/1);
    const Framed c(device(), before, /*with_rounded=*/false);
    AddMatMat product = x.Into(c.view());
    product.alpha = 0.5;
    product.beta = -2;
    device().Run(product);
    const Matrix result = c.Values();
    for (const int r : {0, 391, 392, shape.rows - 1}) {
      for (const int j : {0, 327, 328, 332}) {
        ASSERT_NEAR(result(r, j), 0.5 * x.Sum(r, j) - 2 * before(r, j), 1e-3)
            << "form " << form << ": " << r << ", " << j;
      }
    }
  }
}

TEST_P(ProductTest, AnEpilogueDoesWhatItsOpDoesAfterwards) {
  for (const Shape shape : shapes()) {
    SCOPED_TRACE(fmt::format("{} x {} x {}", shape.rows, shape.cols, shape.depth));
    const CuMatrix bias(device(), RandomMatrix(1, shape.cols, 4));
    const Operands x(device(), shape, 1);
    const int margin = shape.rows == 67 ? 1 : 8;
    ExpectFusedAsApart(x, shape, margin,
                       [&](MatrixView c, const MixedView& y, MatrixView /*unused*/) {
                         return Tanh{.x = c, .bias = bias.view().Row(0), .y = y};
                       });
    ExpectFusedAsApart(x, shape, margin, [&](MatrixView c, const MixedView& x_diff, MatrixView y) {
      return DiffSigmoid{.y = y, .y_diff = c, .x_diff = x_diff};
    });
    ExpectFusedAsApart(x, shape, margin, [&](MatrixView c, const MixedView& y, MatrixView) {
      return Relu{.x = c, .bias = bias.view().Row(0), .y = y};
    });
    ExpectFusedAsApart(x, shape, margin, [&](MatrixView c, const MixedView& x_diff, MatrixView y) {
      return DiffRelu{.y = y, .y_diff = c, .x_diff = x_diff};
    });
  }
}

TEST_P(ProductTest, UpdatesDoWhatTheirOpsDoAfterwards) {
  const CuVector rate(device(), std::vector<float>{0.1F});
  const CuArray<AdamGains> gains(device(), std::vector<AdamGains>{{2, 5}});
  const CuArray<RbmControl> control(device(),
                                    std::vector<RbmControl>{{.rate = 0.3F, .momentum = 0.5F}});
  for (const Shape shape : shapes()) {
    SCOPED_TRACE(fmt::format("{} x {} x {}", shape.rows, shape.cols, shape.depth));
    const Operands x(device(), shape, 1);
    const Matrix start = RandomMatrix(shape.rows, shape.cols, 5);
    CuMatrix c(device(), shape.rows, shape.cols);
    // Each takes its turn on what the one before has left.
    const auto run = [&](bool fuses) {
      WeightsMatrix weights(device(), shape.rows, shape.cols, /*is_split=*/true);
      weights.Assign(start);
      const Framed velocity(device(), start, false);
      const Framed bias(device(), Matrix(1, shape.rows), false);
      const Framed squares(device(), Matrix(shape.rows, shape.cols), false);
      for (const float momentum : {0.0F, 0.9F, 0.5F}) {
        const UpdateRule rule{rate.data(),    1,
                              momentum,
                              /*l1=*/0,
                              /*l2=*/0.1F,
                              /*clip=*/3,
                              /*beta2=*/0.8F,
                              /*epsilon=*/1,  momentum == 0.5F ? gains.data() : nullptr};
        const Update update{c, {rule, weights.view(), velocity.view(), squares.view()}};
        const RowSumUpdate of_bias{x.stored_a(), {{rate.data()}, bias.view().values()}};
        if (fuses) {
          device().Run(AffineUpdate{{x.Into(c), update}, of_bias});
        } else {
          MultiplyThen(device(), x.Into(c), update, false);
          device().Run(of_bias);
        }
      }
      MultiplyThen(device(), x.Into(c),
                   RbmUpdate{c, shape.depth, 0.1F, control.data(), weights.view(), velocity.view()},
                   fuses);
      return std::array{weights.ToHost(), velocity.Values(), bias.Values(), squares.Values()};
    };
    const std::array<Matrix, 4> fused = run(true);
    const std::array<Matrix, 4> apart = run(false);
    for (int i = 0; i < 4; ++i) EXPECT_LT(RelativeError(fused[i], apart[i]), 1e-5) << i;
  }
}

DOPPIO_ON_ALL_DEVICES(ProductTest);

constexpr GpuLimits kHopper{132, 227 << 10, 90, /*has_warpgroups=*/true};
constexpr GpuLimits kAmpere{108, 163 << 10, 80};
constexpr GpuLimits kAda{58, 99 << 10, 80};

/// Of matrices that nothing will read.
AddMatMat ProductOf(Shape shape, Bf16* data = nullptr) {
  const auto factor = [&](int rows, int cols) {
    return Bf16View(data, rows, cols, RoundUp(cols, 8));
  };
  return {.a = factor(shape.rows, shape.depth),
          .b = factor(shape.depth, shape.cols),
          .c = MatrixView(nullptr, shape.rows, shape.cols, shape.cols)};
}

AddMatMat GradientOf(Shape shape) {
  AddMatMat gradient = ProductOf(shape);
  gradient.a = Transposed(ProductOf({shape.depth, 1, shape.rows}).a);
  return gradient;
}

TEST(ProductPlanTest, TheShapesAboveMeetEveryTileAndSplit) {
  std::set<std::pair<int, int>> met;
  for (const Shape shape : kShapes) {
    for (const AddMatMat& product : {ProductOf(shape), GradientOf(shape)}) {
      if (const auto plan = PlanProduct(kHopper, product, true))
        met.emplace(plan->tile, plan->splits);
    }
  }
  EXPECT_EQ(met, (std::set<std::pair<int, int>>{
                     {0, 1}, {0, 2}, {0, 4}, {0, 8}, {1, 1}, {1, 2}, {1, 4}, {1, 8}}));
}

TEST(ProductPlanTest, TheShapesAboveMeetEveryTileWithoutWarpgroups) {
  constexpr GpuLimits kStandIn{kHopper.multiprocessors, kAda.shared_bytes, 80};
  std::set<int> met;
  for (const Shape shape : kShapes) {
    for (const AddMatMat& product : {ProductOf(shape), GradientOf(shape)}) {
      if (const auto plan = PlanProduct(kStandIn, product, true)) met.insert(plan->tile);
    }
  }
  EXPECT_EQ(met.size(), kProductTiles.size());
}

TEST(ProductPlanTest, EveryBlockHasWorkAndFitsTheCard) {
  std::mt19937 random(1);
  const auto size = [&] { return static_cast<int>(1 + random() % (2 << random() % 13)); };
  for (int i = 0; i < 2000; ++i) {
    const Shape shape{size(), size(), size()};
    for (const GpuLimits& card : {kHopper, kAmpere, kAda}) {
      const std::optional<ProductPlan> plan = PlanProduct(card, ProductOf(shape), true, i % 2 == 0);
      if (!plan) continue;
      ASSERT_LE(plan->splits, card.has_warpgroups ? CeilDiv(shape.depth, kBox) : 1);
      ASSERT_GE(plan->stages, 2);
      ASSERT_LE(plan->stages, ProductPlan::kMostStages);
      ASSERT_LE(kProductTiles[plan->tile].SharedBytes(plan->stages), card.shared_bytes);
    }
  }
}

TEST(ProductPlanTest, WithoutWarpgroupsLeavesADeepOutputLayersDerivativeToCublas) {
  const auto is_ours = [](const GpuLimits& card, int outputs) {
    return PlanProduct(card, ProductOf({.rows = 256, .cols = 512, .depth = outputs}), true)
        .has_value();
  };
  EXPECT_FALSE(is_ours(kAmpere, 2000));
  EXPECT_TRUE(is_ours(kAmpere, 1000));
  EXPECT_TRUE(is_ours(kAmpere, 2001));  // cuBLAS would need two calls
  EXPECT_TRUE(is_ours(kHopper, 2000));
}

TEST(ProductPlanTest, LeavesOlderCardsAndUnalignedFactorsToCublas) {
  alignas(16) std::array<Bf16, 2> memory{};
  const Shape shape{256, 512, 512};
  EXPECT_TRUE(PlanProduct(kHopper, ProductOf(shape, memory.data()), true));
  EXPECT_FALSE(PlanProduct(kHopper, ProductOf(shape, &memory[1]), true));
  EXPECT_TRUE(PlanProduct(kAda, ProductOf(shape), true));
  EXPECT_FALSE(PlanProduct({40, 64 << 10, 75}, ProductOf(shape), true));
}

}  // namespace
}  // namespace doppio

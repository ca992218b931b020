// AdamW, Muon, the schedule, clipping and label smoothing, against the same arithmetic in doubles.
#include <cmath>
#include <numbers>
#include <numeric>
#include <valarray>

#include "cumatrix/ops/newton-schulz.h"
#include "nnet/description.h"
#include "support/device-fixture.h"
#include "support/matrices.h"
#include "train/loop/training-step.h"

namespace doppio {
namespace {

constexpr int kRows = 19;
constexpr int kInputs = 6;
constexpr int kClasses = 37;
constexpr int kSteps = 6;

struct Settings {
  OptimizerOptions optimizer;
  RatePlan plan;
  float smoothing = 0;
};

int LabelOf(int row, int step) { return (5 * row + step) % kClasses; }

/// One affine layer under a softmax. Its bias is the last column.
class Reference {
 public:
  explicit Reference(const Nnet& nnet) {
    const Matrix weights = nnet.Parameters()[0]->ToHost();
    const Matrix bias = nnet.Parameters()[1]->ToHost();
    for (int k = 0; k < kClasses; ++k) {
      values_.insert(values_.end(), weights.Row(k).begin(), weights.Row(k).end());
      values_.push_back(bias(0, k));
    }
  }

  const std::vector<double>& values() const { return values_; }

  void Step(const Matrix& x, int step, const Settings& settings) {
    const auto& [options, plan, smoothing] = settings;
    const std::vector<double> gradient = Gradient(x, step, smoothing);
    const double norm =
        std::sqrt(std::inner_product(gradient.begin(), gradient.end(), gradient.begin(), 0.0));
    const double scale =
        options.clip_norm > 0 ? std::min(1.0, options.clip_norm * kRows / norm) : 1;
    const double rate =
        plan.peak * std::min(1.0, (step + 1.0) / std::max(plan.warmup_steps, 1)) *
        std::pow(std::cos(std::numbers::pi / 2 * (plan.phase + step * plan.phase_per_step)), 2);
    const AdamOptions& adam = options.adam;
    for (size_t i = 0; i < values_.size(); ++i) {
      const double g = scale * gradient[i];
      if (!options.is_adam()) {
        values_[i] -= rate * g;
        continue;
      }
      means_[i] += (1 - adam.beta1) * (g - means_[i]);
      squares_[i] += (1 - adam.beta2) * (g * g - squares_[i]);
      if (i % kWidth != kInputs) values_[i] *= 1 - rate * adam.weight_decay;
      values_[i] -= rate * means_[i] / (1 - std::pow(adam.beta1, step + 1)) /
                    (std::sqrt(squares_[i] / (1 - std::pow(adam.beta2, step + 1))) + adam.epsilon);
    }
  }

 private:
  static constexpr size_t kWidth = kInputs + 1;

  std::vector<double> Gradient(const Matrix& x, int step, double smoothing) const {
    std::vector<double> gradient(values_.size());
    for (int r = 0; r < kRows; ++r) {
      std::vector<double> in(x.Row(r).begin(), x.Row(r).end());
      in.push_back(1);
      std::vector<double> y(kClasses);
      for (int k = 0; k < kClasses; ++k)
        y[k] = std::exp(std::inner_product(in.begin(), in.end(), &values_[k * kWidth], 0.0));
      const double total = std::reduce(y.begin(), y.end());
      for (int k = 0; k < kClasses; ++k) {
        const double target = smoothing / kClasses + (k == LabelOf(r, step) ? 1 - smoothing : 0);
        for (size_t i = 0; i < kWidth; ++i)
          gradient[k * kWidth + i] += (y[k] / total - target) * in[i];
      }
    }
    return gradient;
  }

  std::vector<double> values_;
  std::vector<double> means_ = std::vector<double>(kClasses * kWidth);
  std::vector<double> squares_ = means_;
};

class OptimizerTest : public DeviceTest {
 protected:
  void Check(Settings settings) {
    settings.optimizer.has_moving_rate = settings.plan.warmup_steps > 0;
    for (const bool fuse : {true, false}) {
      Nnet nnet = Nnet::FromPrototype(
          "<AffineTransform> <InputDim> 6 <OutputDim> 37\n<Softmax> <InputDim> 37 <OutputDim> 37",
          1);
      Reference expected(nnet);
      TrainingStep step(device(), nnet, ObjectiveFor("xent", nnet, settings.smoothing, fuse),
                        settings.optimizer, {.fuse = fuse});
      step.Reserve({kRows, 1});
      step.optimizer().BeginIteration(settings.plan);
      for (int i = 0; i < kSteps; ++i) {
        const Matrix x = RandomMatrix(kRows, kInputs, i);
        RunStep(step, x, i);
        expected.Step(x, i, settings);
      }
      // The weights move by 0.1 or so.
      EXPECT_THAT(Reference(nnet).values(),
                  testing::Pointwise(testing::DoubleNear(1e-5), expected.values()))
          << "fuse " << fuse;
    }
  }

  /// A network's matrices before and after a step. The hidden ones are tall, square twice, and
  /// wide.
  std::vector<std::vector<Matrix>> Train(const OptimizerOptions& options) {
    Nnet nnet = Nnet::FromPrototype(LoadPrototype("net:6,3*tanh:11,tanh:5,softmax:37"), 1);
    TrainingStep step(device(), nnet, ObjectiveFor("xent", nnet), options, {});
    step.Reserve({kRows, 1});
    std::vector<std::vector<Matrix>> history;
    for (int i = 0; i < 2; ++i) {
      if (i > 0) RunStep(step, RandomMatrix(kRows, kInputs, i), i);
      history.emplace_back();
      for (const Parameter* parameter : nnet.Parameters()) {
        if (!parameter->is_vector()) history.back().push_back(parameter->ToHost());
      }
    }
    return history;
  }

  void RunStep(TrainingStep& step, const Matrix& x, int number) {
    std::vector<FrameTarget> frames;
    std::vector<PosteriorEntry> entries;
    for (int r = 0; r < x.rows(); ++r) {
      frames.push_back({r, 1, 1});
      entries.push_back({LabelOf(r, number), 1});
    }
    const CuArray<FrameTarget> device_frames(device(), frames);
    const CuArray<PosteriorEntry> device_entries(device(), entries);
    CopyAndRound(device(), Put(x), step.Input(x.rows(), 1));
    step.Run({device_frames, device_entries}, {.is_training = true});
    device().Synchronize();
  }
};

constexpr AdamOptions kAdam{.beta1 = 0.8F, .beta2 = 0.95F, .epsilon = 0.01F, .weight_decay = 0.3F};
constexpr RatePlan kMoving{.peak = 0.05F, .warmup_steps = 3, .phase = 0.2, .phase_per_step = 0.1};

TEST_P(OptimizerTest, AdamW) { Check({{.rule = "adamw", .adam = kAdam}, {.peak = 0.02F}}); }
TEST_P(OptimizerTest, WarmUpAndCosine) { Check({.plan = kMoving}); }
TEST_P(OptimizerTest, LabelSmoothing) { Check({.plan = {.peak = 0.02F}, .smoothing = 0.2F}); }

// The gradients' norms are near 0.6 for each row.
TEST_P(OptimizerTest, ClippingShortensOnlyWhatIsTooLong) {
  for (const float limit : {0.2F, 5.0F}) Check({{.clip_norm = limit}, {.peak = 0.02F}});
}

// A GPU stores no large gradient of a short batch, and only some of a longer one. The batches take
// turns, so that none may count what the last has left.
TEST_P(OptimizerTest, AClippedStepIsAsLongAsTheLimitWhetherGradientsAreStoredOrNot) {
  if (!HasMixed()) return;
  Reopen({.precision = "mixed"});
  constexpr float kLimit = 0.01F;
  const std::string prototype = LoadPrototype("net:131,tanh:301,tanh:259,tanh:141,softmax:37");
  const auto values_of = [](const Nnet& nnet) {
    std::vector<double> all;
    for (const Parameter* parameter : nnet.Parameters()) {
      const Matrix host = parameter->ToHost();
      all.insert(all.end(), host.values().begin(), host.values().end());
    }
    return std::valarray<double>(all.data(), all.size());
  };
  const auto length = [](const std::valarray<double>& x) { return std::sqrt((x * x).sum()); };
  std::array<std::valarray<double>, 2> moves;
  for (const bool fuse : {false, true}) {
    Nnet nnet = Nnet::FromPrototype(prototype, 1);
    for (Parameter* parameter : nnet.Parameters()) parameter->learning().rate_coef = 1;
    TrainingStep step(device(), nnet, ObjectiveFor("xent", nnet, 0, fuse),
                      {.learn_rate = 1, .clip_norm = kLimit}, {.fuse = fuse});
    step.Reserve({200, 1});
    const std::valarray<double> start = values_of(nnet);
    for (const int rows : {19, 200, 61, 1}) {
      const std::valarray<double> before = values_of(nnet);
      device().TakeProfile();
      RunStep(step, RandomMatrix(rows, 131, rows), 0);
      const bool has_fused = std::ranges::count(device().TakeProfile().ops,
                                                Update::kNameAfterProduct, &OpRecord::name) > 0;
      EXPECT_EQ(has_fused, fuse && rows < 200 && HasOwnProducts(device().gpu_limits())) << rows;
      EXPECT_NEAR(length(values_of(nnet) - before) / (kLimit * rows), 1, 1e-4) << rows;
    }
    moves[fuse] = values_of(nnet) - start;
  }
  // The two round their derivatives to bfloat16 at different points.
  EXPECT_LT(length(moves[1] - moves[0]) / length(moves[0]), 0.01);
}

TEST_P(OptimizerTest, AllTogether) {
  Check({{.rule = "adamw", .adam = kAdam, .clip_norm = 0.2F}, kMoving, 0.1F});
}

/// Applies Muon's polynomial five times to each singular value, which Jacobi's rotations find.
Matrix Orthogonalized(const Matrix& x) {
  // Each row of x, and then of the rotation.
  std::vector<std::valarray<double>> rows, turns;
  for (int r = 0; r < x.rows(); ++r) {
    std::ranges::copy(x.Row(r), std::begin(rows.emplace_back(x.cols())));
    turns.emplace_back(x.rows())[r] = 1;
  }
  const auto dot = [&](int i, int j) { return (rows[i] * rows[j]).sum(); };
  for (int n = 0; n < 20 * x.rows() * x.rows(); ++n) {
    const int i = n / x.rows() % x.rows(), j = n % x.rows();
    if (i >= j) continue;
    const double angle = std::atan2(2 * dot(i, j), dot(i, i) - dot(j, j)) / 2;
    for (auto* both : {&rows, &turns}) {
      const std::valarray<double> a = (*both)[i], b = (*both)[j];
      (*both)[i] = std::cos(angle) * a + std::sin(angle) * b;
      (*both)[j] = std::cos(angle) * b - std::sin(angle) * a;
    }
  }
  double fourth_powers = 0;
  for (int i = 0; i < x.rows(); ++i) fourth_powers += dot(i, i) * dot(i, i);
  Matrix result(x.rows(), x.cols());
  for (int i = 0; i < x.rows(); ++i) {
    const double length = std::sqrt(dot(i, i)) + 1e-30;
    double s = length / std::pow(fourth_powers, 0.25);
    for (int k = 0; k < 5; ++k) s = 3.4445 * s - 4.7750 * std::pow(s, 3) + 2.0315 * std::pow(s, 5);
    for (int r = 0; r < x.rows(); ++r) {
      for (int c = 0; c < x.cols(); ++c)
        result(r, c) += static_cast<float>(turns[i][r] * rows[i][c] * s / length);
    }
  }
  return result;
}

// A step of SGD at a rate of 1 shows the gradient.
TEST_P(OptimizerTest, MuonTakesOrthogonalStepsForHiddenMatricesAndAdamsForTheOutput) {
  constexpr float kRate = 0.02F;
  const auto sgd = Train({.learn_rate = 1});
  const auto adam = Train({.learn_rate = kRate, .rule = "adamw", .adam = kAdam});
  const auto muon = Train({.learn_rate = kRate, .rule = "muon", .adam = kAdam});
  EXPECT_THAT(muon[1][4], MatrixNear(adam[1][4], 1e-6));
  for (int m = 0; m < 4; ++m) {
    Matrix gradient = sgd[0][m], expected = sgd[0][m];
    for (int i = 0; float& value : gradient.values()) value -= sgd[1][m].values()[i++];
    const Matrix direction = Orthogonalized(gradient);
    const float gain = 0.2F * std::sqrt(std::max(gradient.rows(), gradient.cols()) * 1.0F);
    for (int i = 0; float& value : expected.values())
      value -= kRate * (kAdam.weight_decay * value + gain * direction.values()[i++]);
    EXPECT_THAT(muon[1][m], MatrixNear(expected, 2e-5)) << m;
  }
}

TEST_P(OptimizerTest, NesterovsMomentumLooksOneStepAhead) {
  const NesterovMomentum op{Put(Matrix(1, 2, {8, -4})), Put(Matrix(1, 1, {0.5})).data(), 0.75,
                            Put(Matrix(1, 2, {4, 2})), Blank(1, 2)};
  device().Run(op);
  EXPECT_THAT(Get(op.mean).values(), testing::ElementsAre(4, 1));
  EXPECT_THAT(Get(op.ahead).values(), testing::ElementsAre(4, 0.25));
}

DOPPIO_ON_ALL_DEVICES(OptimizerTest);

}  // namespace
}  // namespace doppio

// AdamW, the schedule, clipping and label smoothing, against the same arithmetic in doubles.
#include <cmath>
#include <numbers>
#include <numeric>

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

 private:
  void RunStep(TrainingStep& step, const Matrix& x, int number) {
    std::vector<FrameTarget> frames;
    std::vector<PosteriorEntry> entries;
    for (int r = 0; r < kRows; ++r) {
      frames.push_back({r, 1, 1});
      entries.push_back({LabelOf(r, number), 1});
    }
    const CuArray<FrameTarget> device_frames(device(), frames);
    const CuArray<PosteriorEntry> device_entries(device(), entries);
    CopyAndRound(device(), Put(x), step.Input(kRows, 1));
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

TEST_P(OptimizerTest, AllTogether) {
  Check({{.rule = "adamw", .adam = kAdam, .clip_norm = 0.2F}, kMoving, 0.1F});
}

DOPPIO_ON_ALL_DEVICES(OptimizerTest);

}  // namespace
}  // namespace doppio

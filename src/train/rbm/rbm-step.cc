#include "train/rbm/rbm-step.h"

#include <algorithm>

#include "criterion/squared-error.h"
#include "cumatrix/multiply-then.h"
#include "cumatrix/ops/sums.h"
#include "optimizer/device-state.h"

namespace doppio {
namespace {

constexpr std::string_view kLayer = "1 Rbm";

}  // namespace

void RbmOptions::Register(CommandLine& command_line) {
  command_line.Add("learn-rate", &learn_rate, "Step size for a batch's mean, times 1 - momentum");
  command_line.Add("momentum", &momentum, "The momentum at the start");
  command_line.Add("momentum-max", &momentum_max, "The momentum at the end of its schedule");
  command_line.Add("momentum-steps", &momentum_steps,
                   "The number of steps in which the momentum rises");
  command_line.Add("momentum-step-period", &momentum_step_period,
                   "Frames between two rises of the momentum");
  command_line.Add("l2-penalty", &l2_penalty, "L2 penalty on the weights");
  command_line.Add("with-bug", &with_bug,
                   "Use --momentum-max from the second batch on, as Kaldi's recipes always have");
}

void RbmOptions::Check() const {
  Require(learn_rate >= 0 && l2_penalty >= 0, "--learn-rate and --l2-penalty can't be negative");
  Require(std::min(momentum, momentum_max) >= 0 && std::max(momentum, momentum_max) < 1,
          "--momentum and --momentum-max must be in [0, 1)");
  Require(momentum_steps > 0 && momentum_step_period > 0,
          "--momentum-steps and --momentum-step-period must be positive");
}

RbmStep::RbmStep(Device& device, Rbm& rbm, const RbmOptions& options, const PlanOptions& forward)
    : device_(device),
      rbm_(rbm),
      options_(options),
      fuses_(forward.fuse),
      rounds_(device.precision() == Precision::kMixed),
      key_(uint64_t{static_cast<uint32_t>(forward.seed)} << 32),
      loss_(device,
            Objective::Parse(SquaredError::kName, std::array{OutputFacts{.dim = rbm.input_dim()}})),
      control_(device, 1),
      step_(device, 1) {
  rbm.MoveTo(device, {.rounds = rounds_});
  const auto state_for = [&](const Parameter& parameter) {
    return State{{device, parameter.rows(), parameter.cols()},
                 {device, parameter.rows(), parameter.cols()}};
  };
  of_weights_ = state_for(rbm.weights());
  of_visible_bias_ = state_for(rbm.visible_bias());
  of_hidden_bias_ = state_for(rbm.hidden_bias());
  SetSchedule(options.momentum, options.momentum);
}

bool RbmStep::Reserve(const CriterionCapacity& capacity) {
  const int rows = capacity.rows;
  if (rows <= error_.rows()) return false;
  visible_ = MixedMatrix(device_, 2 * rows, rbm_.input_dim(), rounds_);
  hidden_ = MixedMatrix(device_, 2 * rows, rbm_.output_dim(), rounds_);
  sample_ = MixedMatrix(device_, rows, rbm_.output_dim(), rounds_);
  error_ = CuMatrix(device_, rows, rbm_.input_dim());
  moments_ = CuMatrix(device_, rows, 4);
  loss_.Reserve(capacity);
  return true;
}

void RbmStep::Run(const BatchTargets& targets, const BatchContext& /*batch*/) {
  const int rows = static_cast<int>(targets.frames.size());
  const MixedView visible = visible_.view().RowRange(0, 2 * rows);
  const MixedView hidden = hidden_.view().RowRange(0, 2 * rows);
  const MixedView data = visible.RowRange(0, rows);
  const MixedView rebuilt = visible.RowRange(rows, rows);
  const MixedView from_rebuilt = hidden.RowRange(rows, rows);
  const MixedView sample = sample_.view().RowRange(0, rows);
  const MatrixView error = error_.view().RowRange(0, rows);
  const MatrixView moments = moments_.view().RowRange(0, rows);

  const InLayer forward(device_, kLayer, Phase::kForward);
  rbm_.Up(device_, fuses_, data, hidden.RowRange(0, rows));
  device_.Run(
      SampleUnits{hidden.RowRange(0, rows), rbm_.hidden_is_gaussian(), key_, step_.data(), sample});

  const InLayer backward(device_, kLayer, Phase::kBackward);
  rbm_.Down(device_, fuses_, sample, rebuilt);
  device_.Beside([&] {
    device_.Run(AdvanceCounter{step_.data()});
    device_.Run(ScoreReconstruction{data, rebuilt, error, moments, loss_.SumsFor(rows)});
    if (rbm_.visible_is_gaussian())
      device_.Run(GuardRbm{moments, rbm_.input_dim(), control_.data()});
  });
  rbm_.Up(device_, fuses_, rebuilt, from_rebuilt);
  device_.Run(AddMat{.alpha = -1, .x = from_rebuilt, .beta = 0, .y = from_rebuilt});
  device_.Join();

  const InLayer update(device_, kLayer, Phase::kUpdate);
  const auto update_bias = [&](Parameter& bias, State& state, ConstMatrixView terms) {
    device_.Run(AddRowSumMat{.x = terms, .sum = state.statistics.view().Row(0)});
    device_.Run(UpdateOf(bias, state, rows, 0));
  };
  device_.Beside([&] {
    update_bias(rbm_.visible_bias(), of_visible_bias_, error);
    update_bias(rbm_.hidden_bias(), of_hidden_bias_, hidden);
  });
  MultiplyThen(device_, {.a = Transposed(hidden), .b = visible, .c = of_weights_.statistics},
               UpdateOf(rbm_.weights(), of_weights_, rows, options_.l2_penalty), fuses_);
}

RbmUpdate RbmStep::UpdateOf(Parameter& parameter, State& state, int rows, float l2) {
  return {state.statistics, rows, l2, control_.data(), parameter.value(), state.velocity};
}

void RbmStep::Exchange(const StateExchange& state) {
  state("frames", frames_);
  state("stage", stage_);
  ExchangeValue(device_, step_, [&](int& step) { state("count", step); });
  ExchangeValue(device_, control_, [&](RbmControl& control) {
    state("rate", control.rate);
    state("momentum", control.momentum);
    state("shrink", control.shrink);
    state("shrinks", control.shrinks);
  });
  const StateExchange velocity = state.Part("velocity");
  ExchangeMatrix(velocity, "weights", device_, of_weights_.velocity);
  ExchangeMatrix(velocity, "visible-bias", device_, of_visible_bias_.velocity);
  ExchangeMatrix(velocity, "hidden-bias", device_, of_hidden_bias_.velocity);
}

void RbmStep::AfterBatch(int frames) {
  frames_ += frames;
  const int64_t stage = frames_ / options_.momentum_step_period;
  if (stage == std::exchange(stage_, stage)) return;
  const float progress = static_cast<float>(std::min<int64_t>(stage, options_.momentum_steps)) /
                         options_.momentum_steps;
  const float scheduled =
      options_.momentum + (options_.momentum_max - options_.momentum) * progress;
  SetSchedule(scheduled, options_.with_bug ? options_.momentum_max : scheduled);
}

void RbmStep::SetSchedule(float scheduled_momentum, float momentum) {
  const auto set = [&](float& on_device, float value) {
    device_.Run(Set{.value = value, .y = MatrixView(&on_device, 1, 1, 1)});
  };
  set(control_.data()->rate, options_.learn_rate * (1 - scheduled_momentum));
  set(control_.data()->momentum, momentum);
}

int RbmStep::CountShrinks() { return ToHost(device_, control_)[0].shrinks; }

}  // namespace doppio

#include "nnet/optimizer.h"

#include "cumatrix/ops/add-mat-mat.h"
#include "cumatrix/ops/arithmetic.h"
#include "cumatrix/ops/sums.h"

namespace doppio {

void SgdOptions::Register(CommandLine& command_line) {
  command_line.Add("learn-rate", &learn_rate, "Step size, for gradients summed over a batch");
  command_line.Add("momentum", &momentum, "Share of the last step that is kept");
  command_line.Add("l1-penalty", &l1_penalty, "L1 penalty on affine weights, for each frame");
  command_line.Add("l2-penalty", &l2_penalty, "L2 penalty on affine weights, for each frame");
}

void SgdOptions::Check() const {
  Require(learn_rate >= 0, "--learn-rate: expected 0 or more but found {}", learn_rate);
  Require(momentum >= 0 && momentum < 1, "--momentum must be in [0, 1) but is {}", momentum);
  Require(l1_penalty >= 0 && l2_penalty >= 0, "--l1-penalty and --l2-penalty can't be negative");
}

Optimizer::Optimizer(Device& device, std::span<Parameter* const> parameters,
                     const SgdOptions& options, bool fuse)
    : device_(device), options_(options), fuse_(fuse), rates_(device, Vector{0, 1}) {
  for (const Parameter* parameter : parameters) {
    if (!parameter->is_trainable()) continue;
    State& state = states_[parameter];
    if (parameter->learning().is_sparse) continue;
    state.gradient = CuMatrix(device, parameter->rows(), parameter->cols());
    if (options.momentum != 0 && parameter->learning().has_momentum) {
      state.velocity = CuMatrix(device, parameter->rows(), parameter->cols());
    }
  }
  Restart(options.learn_rate);
}

void Optimizer::Restart(float learn_rate) {
  device_.Run(Set{.value = learn_rate, .y = AsRow(rates_.view().first(1))});
  for (auto& [parameter, state] : states_) {
    if (state.velocity.rows() > 0) device_.Run(SetZero{state.velocity});
  }
}

void Optimizer::StepAlongProduct(Parameter& parameter, const MixedView& out_diff,
                                 const MixedView& in) {
  if (!parameter.is_trainable()) return;
  if (in.rows() == 0) return Step(parameter, 0, [&](MatrixView sum) { device_.Run(SetZero{sum}); });
  const auto [product, update] = ProductUpdate(parameter, out_diff, in);
  MultiplyThen(device_, product, update, fuse_);
  LimitNorms(parameter);
}

void Optimizer::StepAffine(Parameter& weights, Parameter& bias, const MixedView& out_diff,
                           const MixedView& in) {
  if (fuse_ && weights.is_trainable() && bias.is_trainable()) {
    const FusedProduct<Update> update = ProductUpdate(weights, out_diff, in);
    if (FusesProduct(device_, update.product, update.then)) {
      device_.Run(AffineUpdate{update, {.x = out_diff, .target = Target(bias, in.rows())}});
      return LimitNorms(weights);
    }
  }
  StepAlongProduct(weights, out_diff, in);
  StepAlongRowSum(bias, out_diff);
}

void Optimizer::StepAlongRowSum(Parameter& parameter, const MixedView& diff) {
  if (fuse_ && parameter.is_trainable()) {
    return device_.Run(RowSumUpdate{.x = diff, .target = Target(parameter, diff.rows())});
  }
  Step(parameter, diff.rows(),
       [&](MatrixView gradient) { device_.Run(AddRowSumMat{.x = diff, .sum = gradient.Row(0)}); });
}

void Optimizer::StepAlongRows(Parameter& parameter, const RowIds& ids, ConstMatrixView diff,
                              const RowSums& scratch) {
  if (!parameter.is_trainable()) return;
  device_.Run(UpdateRows{
      .ids = ids, .diff = diff, .scratch = scratch, .target = Target(parameter, diff.rows())});
}

void Optimizer::Step(Parameter& parameter, int rows,
                     const std::function<void(MatrixView gradient)>& store) {
  if (!parameter.is_trainable()) return;
  CuMatrix& gradient = states_.at(&parameter).gradient;
  store(gradient);
  device_.Run(Update{.gradient = gradient, .target = Target(parameter, rows)});
  LimitNorms(parameter);
}

void Optimizer::LimitNorms(Parameter& parameter) {
  if (const float max_norm = parameter.learning().max_norm; max_norm > 0) {
    device_.Run(LimitRowNorms{.max_norm = max_norm, .y = parameter.value()});
  }
}

FusedProduct<Update> Optimizer::ProductUpdate(Parameter& parameter, const MixedView& out_diff,
                                              const MixedView& in) {
  const MatrixView gradient = states_.at(&parameter).gradient;
  return {{.a = Transposed(out_diff), .b = in, .c = gradient},
          {.gradient = gradient, .target = Target(parameter, in.rows())}};
}

UpdateTarget Optimizer::Target(Parameter& parameter, int rows) {
  const Learning& learning = parameter.learning();
  float penalised_rows = learning.is_penalised ? rows : 0;
  if (learning.penalties_ignore_coef) penalised_rows /= learning.rate_coef;
  const bool is_fixed = learning.fixed_rate > 0;
  return {.rule = {.learn_rate = rates_.data() + (is_fixed ? 1 : 0),
                   .rate_coef = learning.rate_coef * (is_fixed ? learning.fixed_rate : 1),
                   .momentum = learning.has_momentum ? options_.momentum : 0,
                   .l1 = options_.l1_penalty * penalised_rows,
                   .l2 = options_.l2_penalty * penalised_rows,
                   .clip = learning.clip},
          .value = parameter.value(),
          .velocity = states_.at(&parameter).velocity};
}

}  // namespace doppio

#include "optimizer/optimizer.h"

#include <algorithm>
#include <cmath>

#include "cumatrix/multiply-then.h"
#include "cumatrix/ops/add-mat-mat.h"
#include "cumatrix/ops/arithmetic.h"
#include "cumatrix/ops/newton-schulz.h"
#include "cumatrix/ops/semi-orthogonal.h"
#include "cumatrix/ops/sums.h"
#include "optimizer/device-state.h"

namespace doppio {
namespace {

// Each gradient starts on a line of the cache, and SumSquares takes them all in rows of this size.
constexpr int kGradientAlignment = 32;
constexpr int kStretch = 4096;

/// Whether its reduction would be all latency.
bool IsSmall(const Parameter* parameter) { return parameter->size() < 16384; }

/// The rows of an output layer or an embedding belong to classes, and rare ones need steps of their
/// own size.
std::vector<Parameter*> HiddenMatrices(std::span<Parameter* const> parameters) {
  std::vector<Parameter*> hidden;
  for (Parameter* parameter : parameters) {
    const Learning& learning = parameter->learning();
    if (parameter->is_trainable() && !parameter->is_vector() && !learning.is_output &&
        !learning.is_sparse && learning.fixed_rate == 0)
      hidden.push_back(parameter);
  }
  return hidden;
}

}  // namespace

Optimizer::Optimizer(Device& device, std::span<Parameter* const> parameters,
                     const OptimizerOptions& options, bool fuse, Reducer* reducer)
    : device_(device),
      options_(options),
      fuse_(fuse),
      reducer_(reducer),
      parameters_(parameters.begin(), parameters.end()),
      muon_(device, options.is_muon() ? HiddenMatrices(parameters) : std::vector<Parameter*>()),
      plan_(device, 1),
      scalars_(device, std::vector<StepScalars>(1)) {
  for (Parameter* parameter : parameters) {
    if (!parameter->is_trainable()) continue;
    State& state = states_[parameter];
    const bool uses_adam = UsesAdam(*parameter);
    if (uses_adam && !muon_.Has(*parameter))
      state.squares = CuMatrix(device, parameter->rows(), parameter->cols());
    if (uses_adam || (options.momentum != 0 && parameter->learning().has_momentum)) {
      state.velocity = CuMatrix(device, parameter->rows(), parameter->cols());
    }
    if (parameter->learning().is_semi_orthogonal) {
      const int rank = std::min(parameter->rows(), parameter->cols());
      state.gram = CuMatrix(device, rank, rank);
      state.gram_squares = CuVector(device, rank);
      state.correction = MixedMatrix(device, rank, rank, parameter->value().is_split());
    }
  }
  AllocateGradients(parameters);
  BeginIteration({.peak = options.learn_rate});
}

// A rate of its own was chosen for SGD.
bool Optimizer::UsesAdam(const Parameter& parameter) const {
  return options_.is_adam() && parameter.learning().fixed_rate == 0;
}

bool Optimizer::MayClipUnstored(const Parameter& parameter) const {
  return options_.clip_norm > 0 && fuse_ && reducer_ == nullptr && device_.is_gpu() &&
         !muon_.Has(parameter) && !parameter.is_vector() && !IsSmall(&parameter);
}

// It pays if the two Gram matrices take at most half of the gradient's arithmetic.
bool Optimizer::ClipsUnstored(const Parameter& parameter,
                              const FusedProduct<Update>& update) const {
  const int64_t frames = update.product.a.cols();
  return MayClipUnstored(parameter) && FusesProduct(device_, update.product, update.then) &&
         2 * frames * (parameter.rows() + parameter.cols()) <= parameter.size();
}

void Optimizer::AllocateGradients(std::span<Parameter* const> parameters) {
  std::vector<std::pair<const Parameter*, int64_t>> starts;
  int64_t size = 0;
  int64_t size_of_large = 0;
  std::vector<Parameter*> in_order(parameters.begin(), parameters.end());
  // Those that a step may leave out of the sum of squares come first, in stretches of their own.
  std::ranges::stable_partition(in_order, [&](const Parameter* parameter) {
    return reducer_ != nullptr ? !IsSmall(parameter) : MayClipUnstored(*parameter);
  });
  int most_frames = 0;  // of all Gram matrices
  for (const Parameter* parameter : in_order) {
    const bool goes_by_rows = parameter->learning().is_sparse && !UsesAdam(*parameter) && !defers();
    if (!parameter->is_trainable() || goes_by_rows) continue;
    starts.emplace_back(parameter, size);
    const int64_t own = int64_t{parameter->rows()} * PaddedStride(device_, parameter->cols());
    const int unit = MayClipUnstored(*parameter) ? kStretch : kGradientAlignment;
    size += int64_t{CeilDiv(own, unit)} * unit;
    if (MayClipUnstored(*parameter)) most_frames += std::min(parameter->rows(), parameter->cols());
    if (!IsSmall(parameter)) size_of_large = size;
  }
  const size_t stretches = CeilDiv(size, kStretch);
  squares_ = CuVector(device_, stretches + most_frames);
  gradients_ = CuVector(device_, stretches * kStretch);
  small_gradients_ = gradients_.view().subspan(size_of_large, size - size_of_large);
  for (const auto& [parameter, start] : starts) {
    states_[parameter].gradient = {gradients_.data() + start, parameter->rows(), parameter->cols(),
                                   PaddedStride(device_, parameter->cols())};
  }
}

void Optimizer::BeginIteration(const RatePlan& plan) {
  Require(options_.has_moving_rate || (plan.warmup_steps == 0 && plan.phase_per_step == 0),
          "this optimiser was made for a steady rate");
  device_.Run(CopyH2D{.from = std::span(&plan, 1), .to = plan_});
  device_.Run(Set{.value = plan.peak, .y = MatrixView(&scalars_.data()->rate, 1, 1, 1)});
  if (!options_.is_adam()) ClearStates();
}

void Optimizer::Reset() {
  device_.Run(SetZero{std::span(&scalars_.data()->steps, 1)});
  ClearStates();
}

void Optimizer::Exchange(const StateExchange& state) {
  ExchangeValue(device_, plan_, [&](RatePlan& plan) {
    state("peak-rate", plan.peak);
    state("warmup-steps", plan.warmup_steps);
    state("phase", plan.phase);
    state("phase-per-step", plan.phase_per_step);
  });
  ExchangeValue(device_, scalars_, [&](StepScalars& scalars) {
    state("rate", scalars.rate);
    state("steps", scalars.steps);
  });
  for (size_t i = 0; i < parameters_.size(); ++i) {
    if (!parameters_[i]->is_trainable()) continue;
    State& own = states_.at(parameters_[i]);
    ExchangeMatrix(state.Part("velocity"), std::to_string(i), device_, own.velocity);
    ExchangeMatrix(state.Part("squares"), std::to_string(i), device_, own.squares);
  }
}

void Optimizer::ClearStates() {
  for (auto& [parameter, state] : states_) {
    if (state.velocity.rows() > 0) device_.Run(SetZero{state.velocity});
    if (state.squares.rows() > 0) device_.Run(SetZero{state.squares});
  }
}

void Optimizer::BeginStep(const BatchShare& share) {
  share_ = share;
  if (!options_.is_adam() && !options_.has_moving_rate) return;
  device_.Run(AdvanceRate{plan_.data(), options_.adam.beta1, options_.adam.beta2, scalars_.data()});
}

void Optimizer::EndStep(int rows) {
  if (defers()) UpdateDeferred(rows);
  if (muon_.empty()) return;
  device_.Join();
  muon_.Run(std::bind_front(&Optimizer::UpdateOrthogonally, this));
}

void Optimizer::UpdateDeferred(int rows) {
  device_.Join();
  if (reducer_ != nullptr) {
    reducer_->Start(small_gradients_);
    reducer_->Finish();
  }
  if (options_.clip_norm > 0) {
    SumStoredSquares();
    device_.Run(ClipNorm{squares_.view().first(std::exchange(squares_used_, 0)),
                         options_.clip_norm * share_.WholeCount(rows),
                         &scalars_.data()->gradient_scale});
  }
  for (const Deferred& update : std::exchange(deferred_, {})) {
    device_.Beside([&] {
      if (!update.product) return UpdateFromStored(*update.parameter, update.rows);
      device_.Run(FusedProduct<Update>{*update.product, UpdateOf(*update.parameter, update.rows)});
      LimitNorms(*update.parameter);
    });
  }
}

VectorView Optimizer::NextSquares(int count) {
  return squares_.view().subspan(std::exchange(squares_used_, squares_used_ + count), count);
}

// The squared norm of a b is the sum of the elements of (a' a) * (b b'), multiplied one by one.
// These Gram matrices have a row and a column for each frame, and so both fit in the gradient's
// place.
void Optimizer::SumSquaresOfProduct(const AddMatMat& product) {
  const int frames = product.a.cols();
  const MatrixView room = product.c;
  const bool is_tall = room.rows() >= room.cols();
  const MatrixView of_a = room.RowRange(0, frames).ColRange(0, frames);
  const MatrixView of_b =
      room.RowRange(is_tall ? frames : 0, frames).ColRange(is_tall ? 0 : frames, frames);
  device_.Run(AddMatMat{.a = Transposed(product.a), .b = product.a, .c = of_a});
  device_.Run(AddMatMat{.a = product.b, .b = Transposed(product.b), .c = of_b});
  device_.Run(DiagMatMat{.a = of_a, .b = of_b, .diagonal = NextSquares(frames)});
}

void Optimizer::SumStoredSquares() {
  const ConstMatrixView stretches(gradients_.data(), CeilDiv(gradients_.size(), kStretch), kStretch,
                                  kStretch);
  std::map<int, int> unstored = {{stretches.rows(), 0}};  // the first stretch of each, and how many
  for (const Deferred& update : deferred_) {
    if (!update.product) continue;
    const MatrixView gradient = update.product->c;
    unstored.emplace((gradient.data() - gradients_.data()) / kStretch,
                     CeilDiv(int64_t{gradient.rows()} * gradient.stride(), kStretch));
  }
  int next = 0;
  for (const auto& [first, count] : unstored) {
    if (first > next)
      device_.Run(SumSquares{stretches.RowRange(next, first - next), NextSquares(first - next)});
    next = first + count;
  }
}

bool Optimizer::has_constraints() const {
  return std::ranges::any_of(states_,
                             [](const auto& entry) { return entry.second.gram.rows() > 0; });
}

void Optimizer::Constrain() {
  for (Parameter* parameter : parameters_) {
    if (!parameter->is_trainable() || !parameter->learning().is_semi_orthogonal) continue;
    device_.Beside([&] {
      State& state = states_.at(parameter);
      const Factor m = parameter->value();
      const MixedView q = state.correction.view();
      const bool is_wide = m.rows() <= m.cols();  // or else its columns are to be orthogonal
      const Factor wide = is_wide ? m : Transposed(m);
      device_.Run(AddMatMat{.a = wide, .b = Transposed(wide), .c = state.gram});
      device_.Run(SumSquares{state.gram, state.gram_squares});
      device_.Run(OrthogonalCorrection{state.gram, state.gram_squares, q});
      device_.Run(AddMatMat{
          .a = is_wide ? Factor(q) : m, .b = is_wide ? m : Factor(q), .c = state.gradient});
      device_.Run(Update{.gradient = state.gradient,
                         .target = {.rule = {&scalars_.data()->one}, .value = parameter->value()}});
    });
  }
}

void Optimizer::StepAlongProduct(Parameter& parameter, const MixedView& out_diff,
                                 const MixedView& in) {
  if (!parameter.is_trainable()) return;
  if (in.rows() == 0) return Step(parameter, 0, [&](MatrixView sum) { device_.Run(SetZero{sum}); });
  const FusedProduct<Update> update = ProductUpdate(parameter, out_diff, in);
  if (ClipsUnstored(parameter, update)) {
    deferred_.push_back({&parameter, in.rows(), update.product});
    return SumSquaresOfProduct(update.product);
  }
  if (Stores(parameter))
    return Step(parameter, in.rows(), [&](MatrixView) { device_.Run(update.product); });
  MultiplyThen(device_, update.product, update.then, fuse_);
  LimitNorms(parameter);
}

void Optimizer::StepAffine(Parameter& weights, Parameter& bias, const MixedView& out_diff,
                           const MixedView& in) {
  if (fuse_ && !Stores(weights) && weights.is_trainable() && bias.is_trainable()) {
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
  if (fuse_ && !defers() && parameter.is_trainable())
    return device_.Run(RowSumUpdate{.x = diff, .target = Target(parameter, diff.rows())});
  Step(parameter, diff.rows(), [&](MatrixView gradient) {
    if (fuse_ && diff.has_rounded())
      return device_.Run(SumRoundedRows{.x = diff.rounded(), .sum = gradient.Row(0)});
    device_.Run(AddRowSumMat{.x = diff, .sum = gradient.Row(0)});
  });
}

void Optimizer::StepAlongRowSums(Parameter& first, MatrixView first_diff, Parameter& second,
                                 MatrixView second_diff) {
  if (fuse_ && !defers() && first.is_trainable() && second.is_trainable()) {
    return device_.Run(TwoRowSumUpdates{first_diff, second_diff, Target(first, first_diff.rows()),
                                        Target(second, second_diff.rows())});
  }
  StepAlongRowSum(first, first_diff);
  StepAlongRowSum(second, second_diff);
}

void Optimizer::StepAlongRows(Parameter& parameter, const RowIds& ids, ConstMatrixView diff,
                              const RowSums& scratch) {
  if (!parameter.is_trainable()) return;
  const auto update = [&](const UpdateTarget& target) {
    device_.Run(UpdateRows{.ids = ids, .diff = diff, .scratch = scratch, .target = target});
  };
  if (states_.at(&parameter).gradient.empty()) return update(Target(parameter, diff.rows()));
  // A step from zero at a rate of -1 ends at the gradient.
  Step(parameter, diff.rows(), [&](MatrixView gradient) {
    device_.Run(SetZero{gradient});
    update({.rule = {.learn_rate = &scalars_.data()->one, .rate_coef = -1}, .value = gradient});
  });
}

void Optimizer::Step(Parameter& parameter, int rows,
                     const std::function<void(MatrixView gradient)>& store) {
  if (!parameter.is_trainable()) return;
  const MatrixView gradient = states_.at(&parameter).gradient;
  store(gradient);
  if (!defers()) return UpdateFromStored(parameter, rows);
  deferred_.push_back({&parameter, share_.WholeCount(rows)});
  if (reducer_ != nullptr && !IsSmall(&parameter))
    reducer_->Start({gradient.data(), size_t(gradient.rows()) * gradient.stride()});
}

void Optimizer::UpdateFromStored(Parameter& parameter, int rows) {
  if (muon_.Has(parameter)) {
    State& state = states_.at(&parameter);
    return device_.Run(NesterovMomentum{state.gradient, &scalars_.data()->gradient_scale,
                                        options_.adam.beta1, state.velocity,
                                        muon_.DirectionOf(parameter)});
  }
  device_.Run(UpdateOf(parameter, rows));
  LimitNorms(parameter);
}

void Optimizer::UpdateOrthogonally(Parameter& parameter, ConstMatrixView direction) {
  // This gives the step AdamW's usual size, so that the two can share a rate (Liu et al., 2025).
  const float gain =
      0.2F * std::sqrt(static_cast<float>(std::max(parameter.rows(), parameter.cols())));
  // The rule scales the decay by rate_coef too, which the division undoes.
  const UpdateRule rule{.learn_rate = &scalars_.data()->rate,
                        .rate_coef = gain * parameter.learning().rate_coef,
                        .l2 = options_.adam.weight_decay / gain};
  device_.Run(Update{.gradient = direction, .target = {rule, parameter.value()}});
  LimitNorms(parameter);
}

void Optimizer::LimitNorms(Parameter& parameter) {
  if (const float max_norm = parameter.learning().max_norm; max_norm > 0) {
    device_.Run(LimitRowNorms{.max_norm = max_norm, .y = parameter.value()});
  }
}

Update Optimizer::UpdateOf(Parameter& parameter, int rows) {
  return {.gradient = states_.at(&parameter).gradient,
          .target = Target(parameter, rows),
          .scale = options_.clip_norm > 0 ? &scalars_.data()->gradient_scale : nullptr};
}

FusedProduct<Update> Optimizer::ProductUpdate(Parameter& parameter, const MixedView& out_diff,
                                              const MixedView& in) {
  return {{.a = Transposed(out_diff), .b = in, .c = states_.at(&parameter).gradient},
          UpdateOf(parameter, in.rows())};
}

UpdateTarget Optimizer::Target(Parameter& parameter, int rows) {
  const Learning& learning = parameter.learning();
  float penalised_rows = learning.is_penalised ? rows : 0;
  if (learning.penalties_ignore_coef) penalised_rows /= learning.rate_coef;
  const bool is_fixed = learning.fixed_rate > 0;
  const StepScalars* scalars = scalars_.data();
  UpdateRule rule{.learn_rate = is_fixed ? &scalars->one : &scalars->rate,
                  .rate_coef = learning.rate_coef * (is_fixed ? learning.fixed_rate : 1),
                  .momentum = learning.has_momentum ? options_.momentum : 0,
                  .l1 = options_.l1_penalty * penalised_rows,
                  .l2 = options_.l2_penalty * penalised_rows,
                  .clip = learning.clip};
  if (UsesAdam(parameter)) {
    rule.momentum = options_.adam.beta1;
    rule.l2 = parameter.is_vector() ? 0 : options_.adam.weight_decay;
    rule.beta2 = options_.adam.beta2;
    rule.epsilon = options_.adam.epsilon;
    rule.adam_gains = &scalars->adam_gains;
  }
  State& state = states_.at(&parameter);
  return {rule, parameter.value(), state.velocity, state.squares};
}

}  // namespace doppio

#include "nnet/plan/forward-pass.h"

#include <algorithm>

#include "cumatrix/ops/arithmetic.h"
#include "optimizer/device-state.h"
#include "nnet/plan/fusion.h"

namespace doppio {

ForwardPass::ForwardPass(Device& device, ComponentList components, int input_dim,
                         const ForwardOptions& options)
    : device_(device),
      components_(components),
      input_dim_(input_dim),
      options_(options),
      signals_(components.size() + 1),
      step_(device, 1) {
  for (int i = 0; i < size(); ++i) {
    const std::string_view type = components[i]->type();
    Setting setting{.rounds = Rounds(i), .nested = options};
    if (options.outer_layer.empty()) {
      setting.nested.outer_layer =
          fmt::format("{}{} {}", options.layer_prefix, options.first_number + i,
                      type.substr(1, type.size() - 2));
    }
    layer_names_.push_back(setting.nested.outer_layer);
    components[i]->MoveTo(device, setting);
  }
}

bool ForwardPass::Rounds(int i) const {
  return options_.may_round && device_.precision() == Precision::kMixed && i >= 0 && i < size() &&
         components_[i]->multiplies();
}

bool ForwardPass::Reserve(int rows, int streams) {
  if (rows <= capacity_ && streams <= streams_) return false;
  // Rising lengths should move the buffers seldom.
  if (rows > capacity_) capacity_ = std::max(rows, capacity_ + capacity_ / 8);
  streams_ = std::max(streams, streams_);
  size_t scratch_size = 0;
  for (int i = 0; i < size(); ++i) {
    components_[i]->Reserve(device_, {capacity_, streams_, Rounds(i), options_.learns, fuses()});
    scratch_size = std::max(scratch_size, components_[i]->ScratchSize(capacity_));
  }
  scratch_ = CuVector(device_, scratch_size);
  std::ranges::generate(signals_, [] { return MixedMatrix(); });
  for (int i = 0; i < size() + (has_output_ ? 1 : 0); ++i) {
    const int dim = i == 0 ? input_dim_ : components_[i - 1]->output_dim();
    signals_[i] = MixedMatrix(device_, capacity_, dim, Rounds(i));
  }
  return true;
}

MixedView ForwardPass::Propagate(int count, int rows, const BatchContext& batch) {
  std::vector<MixedView> signals;
  for (int i = 0; i <= count; ++i) signals.push_back(Signal(i, rows));
  for (int i = 0; i < count;) {
    const InLayer layer = Enter(i, Phase::kForward);
    const ComponentList rest = components_.subspan(i, count - i);
    const int fused = fuses() ? PropagateFused(device_, rest, std::span(signals).subspan(i)) : 0;
    if (fused == 0) components_[i]->Propagate(PassOf(i, rows, batch));
    i += std::max(fused, 1);
  }
  return signals.back();
}

MixedView ForwardPass::Run(int count, ConstMatrixView in, const BatchContext& batch) {
  Reserve(in.rows(), batch.sequences.streams());
  CopyAndRound(device_, in, Signal(0, in.rows()));
  const MixedView out = Propagate(count, in.rows(), batch);
  if (batch.is_training) EndTrainingStep();
  return out;
}

Pass ForwardPass::PassOf(int i, int rows, const BatchContext& batch) {
  const uint32_t place = options_.id << 16 | i;
  const uint64_t own_key = uint64_t{static_cast<uint32_t>(options_.seed)} << 32 | place;
  const bool is_nested = batch.outer_step != nullptr;
  constexpr uint64_t kScatter = 0x9E3779B97F4A7C15;  // odd, so no two keys become one
  return {.device = device_,
          .in = Signal(i, rows),
          .out = Signal(i + 1, rows),
          .scratch = scratch_,
          .sequences = batch.sequences,
          .is_training = batch.is_training,
          .random_key = is_nested ? (batch.outer_key + 1) * kScatter + place : own_key,
          .step = is_nested ? batch.outer_step : step_.data()};
}

void ForwardPass::EndTrainingStep() {
  if (std::ranges::any_of(components_, &Component::is_random)) {
    device_.Run(AdvanceCounter{step_.data()});
  }
}

void ForwardPass::SetTrainingSteps(int64_t count) {
  const auto wrapped = static_cast<int>(count);
  device_.Run(CopyH2D{.from = std::span(&wrapped, 1), .to = step_});
}

void ForwardPass::Exchange(const StateExchange& state) {
  ExchangeValue(device_, step_, [&](int& step) { state("count", step); });
  for (int i = 0; i < size(); ++i)
    components_[i]->ExchangeCarried(device_, state.Part("carried").Part(std::to_string(i)));
}

}  // namespace doppio

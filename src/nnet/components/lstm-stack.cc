#include "nnet/components/lstm-stack.h"

#include <algorithm>

namespace doppio {

bool LstmStack::Suits(const GpuLimits& limits, std::span<Lstm* const> layers) {
  const int cells = layers.front()->cells();
  return std::ranges::all_of(layers,
                             [&](const Lstm* layer) {
                               return layer->direction_count() == 1 && layer->cells() == cells;
                             }) &&
         PlanWavefront(limits, cells, static_cast<int>(layers.size()), /*streams=*/1);
}

std::optional<LstmPlan> LstmStack::PlanFor(const Device& device, int streams) const {
  for (const Lstm* layer : layers_) {
    if (layer->is_projected() && !layer->FormFor(device, streams).is_folded) return std::nullopt;
  }
  return PlanWavefront(device.gpu_limits(), layers_.front()->cells(), size(), streams);
}

int LstmStack::MostRows() const {
  constexpr int kMostMessageBytes = 64 << 20;  // in a pass
  return kMostMessageBytes /
         (2 * (size() - 1) * layers_.front()->cells() * LstmWavefrontOp::kMessageBytes);
}

size_t LstmStack::ExchangeBytes(const LstmPlan& plan, int rows, bool with_backward) const {
  const auto of_pass = [&](bool is_backward) {
    return WavefrontExchangeBytes(plan, layers_.front()->cells(), size(), rows, is_backward);
  };
  return of_pass(false) + (with_backward ? of_pass(true) : 0);
}

void LstmStack::Reserve(Device& device, const Capacity& capacity) {
  size_t bytes = 0;
  for (int streams = 1; streams <= capacity.streams; ++streams) {
    if (const std::optional<LstmPlan> plan = PlanFor(device, streams)) {
      const int rows = std::min(capacity.rows, MostRows());
      bytes = std::max(bytes, ExchangeBytes(*plan, rows, capacity.learns));
    }
  }
  exchange_ = {};
  exchange_ = CuArray<std::byte>(device, bytes);
  if (bytes == 0 || !folded_inputs_.empty()) return;
  folded_inputs_.resize(size());
  for (int i = 1; i < size(); ++i) {
    const int cells = layers_[i]->cells();
    if (layers_[i - 1]->is_projected())
      folded_inputs_[i] = MixedMatrix(device, 4 * cells, cells, /*with_rounded=*/true);
  }
}

bool LstmStack::Takes(const Pass& pass) const {
  return pass.in.rows() <= MostRows() && PlanFor(pass.device, pass.sequences.streams());
}

LstmWavefrontOp LstmStack::Operands(std::span<const Pass> passes) {
  const Pass& first = passes.front();
  const auto plan = PlanFor(first.device, first.sequences.streams());
  if (!plan) Fail("this batch is too wide for a wavefront");
  LstmWavefrontOp op{.layer_count = size(), .sequences = first.sequences, .plan = *plan};
  op.exchange = exchange_.view().subspan(
      first.out_diff.empty() ? 0 : ExchangeBytes(op.plan, first.in.rows(), false));
  for (int i = 0; i < size(); ++i) {
    const LstmPass x = layers_[i]->PassOf(passes[i], 0);
    const auto [memory, recurrent] = direction(i).Operands(x);
    op.layers[i] = {.memory = memory, .recurrent = recurrent, .clips = x.clips};
    if (i == 0) continue;
    op.layers[i].from_below =
        layers_[i - 1]->is_projected() ? folded_inputs_[i].view() : direction(i).input_weights();
  }
  return op;
}

void LstmStack::Propagate(std::span<const Pass> passes) {
  Device& device = passes.front().device;
  const LstmWavefrontOp op = Operands(passes);
  const auto pass_of = [&](int i) { return layers_[i]->PassOf(passes[i], 0); };
  const bool is_training = passes.front().is_training;
  device.Beside([&] {
    const size_t used = std::min(exchange_.size(), ExchangeBytes(op.plan, op.rows(), is_training));
    device.Run(SetZero{exchange_.view().first(used)});
    for (int i = 0; is_training && i < size(); ++i) direction(i).ClearSums(device);
  });
  for (int i = 0; i < size(); ++i) {
    direction(i).Fold(pass_of(i));
    if (i > 0 && layers_[i - 1]->is_projected())
      direction(i - 1).FoldInto(device, direction(i).input_weights(), folded_inputs_[i].view());
  }
  for (int i = 0; i < size(); ++i) direction(i).Start(pass_of(i), /*with_input=*/i == 0);
  device.Join();
  device.Run(LstmWavefront{op});
  for (int i = 0; i + 1 < size(); ++i) device.Beside([&] { direction(i).Finish(pass_of(i)); });
  direction(size() - 1).Finish(pass_of(size() - 1));
}

void LstmStack::BeginBackward(std::span<const Pass> passes) {
  Device& device = passes.front().device;
  direction(size() - 1).StartBackward(layers_.back()->PassOf(passes.back(), 0));
  device.Run(DiffLstmWavefront{Operands(passes)});
  device.Join();  // the gradients read the lower layers' outputs
}

}  // namespace doppio

#include "nnet/plan/plan-runner.h"

#include <algorithm>
#include <limits>

#include "optimizer/device-state.h"

namespace doppio {

PlanRunner::PlanRunner(Device& device, ComponentList components, const Wiring& wiring,
                       const PlanOptions& options, std::vector<PlanOutput> outputs)
    : device_(device),
      plan_(device, components, wiring, options, std::move(outputs)),
      memory_(plan_.signals().size()),
      step_(device, 1) {}

PlanRunner::PlanRunner(Device& device, ComponentList chain, const PlanOptions& options)
    : PlanRunner(device, chain,
                 Wiring::Chain(static_cast<int>(chain.size()), chain.front()->input_dim()),
                 options) {}

InputWindow PlanRunner::input_window() const {
  const Timing& timing = plan_.timing();
  const FrameSpan input = timing.input();
  return {input.first, input.stride, timing.StretchOf(input), timing.ExtraOf(input)};
}

std::vector<Parameter*> PlanRunner::Parameters() const {
  std::vector<Parameter*> all;
  for (const PlanNode& node : plan_.nodes()) {
    if (node.component != nullptr)
      std::ranges::copy(node.component->parameters(), std::back_inserter(all));
  }
  return all;
}

int PlanRunner::RowsOf(const FrameSpan& span, int rows, int streams) const {
  return rows * plan_.timing().StretchOf(span) + streams * plan_.timing().ExtraOf(span);
}

int PlanRunner::CapacityOf(const FrameSpan& span) const {
  const int64_t rows = int64_t{capacity_} * plan_.timing().StretchOf(span) +
                       int64_t{streams_} * std::max(plan_.timing().ExtraOf(span), 0);
  Require(rows <= std::numeric_limits<int>::max(), "with its context, a batch would have {} rows",
          rows);
  return static_cast<int>(rows);
}

bool PlanRunner::Reserve(int rows, int streams) {
  if (rows <= capacity_ && streams <= streams_) return false;
  // Rising lengths should move the buffers seldom.
  if (rows > capacity_) capacity_ = std::max(rows, capacity_ + capacity_ / 8);
  streams_ = std::max(streams, streams_);
  const PlanOptions& options = plan_.options();
  size_t scratch_size = 0;
  for (int i = 0; i < plan_.size(); ++i) {
    Component* component = plan_.nodes()[i].component;
    if (component == nullptr) continue;
    const int own = CapacityOf(plan_.signals()[i].span);
    const Capacity capacity{own, streams_, plan_.rounds() && component->multiplies(),
                            options.learns, options.fuse};
    component->Reserve(device_, capacity);
    if (const auto& reserve = plan_.nodes()[i].reserve) reserve(device_, capacity);
    scratch_size = std::max(scratch_size, component->ScratchSize(own));
  }
  std::ranges::generate(memory_, [] { return Memory(); });
  for (size_t i = 0; i < memory_.size(); ++i) {
    const PlanSignal& signal = plan_.signals()[i];
    const int own = CapacityOf(signal.span);
    if (signal.has_floats && signal.floats_of == kNone)
      memory_[i].floats = CuMatrix(device_, own, signal.dim);
    if (signal.has_rounded) memory_[i].rounded = BasicCuMatrix<Bf16>(device_, own, signal.dim);
    if (signal.has_rounded && !signal.has_floats)  // for SumProductsThen()
      scratch_size = std::max(scratch_size, size_t(own) * PaddedStride(device_, signal.dim));
  }
  scratch_ = {};
  scratch_ = CuVector(device_, scratch_size);
  return true;
}

MixedView PlanRunner::View(int signal, int rows, int streams) {
  if (signal == kNone) return {};
  const PlanSignal& facts = plan_.signals()[signal];
  const int own = RowsOf(facts.span, rows, streams);
  const Bf16View rounded =
      facts.has_rounded ? memory_[signal].rounded.view().RowRange(0, own) : Bf16View();
  if (!facts.has_floats) return {MatrixView(nullptr, own, facts.dim, 0), rounded};
  CuMatrix& floats = memory_[facts.floats_of == kNone ? signal : facts.floats_of].floats;
  return {floats.view().RowRange(0, own), rounded};
}

MixedView PlanRunner::View(const Tap& tap) {
  return View(tap.signal)
      .RowRange(FirstRow(tap.span, tap.signal),
                RowsOf(tap.span, rows_, batch_.sequences.streams()));
}

int PlanRunner::FirstRow(const FrameSpan& part, int signal) const {
  return part.FirstStepIn(plan_.signals()[signal].span) * batch_.sequences.streams();
}

Pass PlanRunner::ForwardPass(int i) {
  const PlanNode& node = plan_.nodes()[i];
  const PlanOptions& options = plan_.options();
  const uint32_t place = options.id << 16 | std::max(node.index, 0);
  const uint64_t own_key = uint64_t{static_cast<uint32_t>(options.seed)} << 32 | place;
  const bool is_nested = batch_.outer_step != nullptr;
  constexpr uint64_t kScatter = 0x9E3779B97F4A7C15;  // odd, so no two keys become one
  Pass pass{.device = device_,
            .out = View(i),
            .scratch = scratch_,
            .sequences = batch_.sequences,
            .is_training = batch_.is_training,
            .random_key = is_nested ? (batch_.outer_key + 1) * kScatter + place : own_key,
            .step = is_nested ? batch_.outer_step : step_.data(),
            .reducer = batch_.reducer};
  pass.all_taps = View(node.taps.front().signal);
  for (const Tap& tap : node.taps) {
    pass.taps.push_back(View(tap));
    pass.tap_rows.push_back(FirstRow(tap.span, tap.signal));
    if (tap.signal != node.taps.front().signal) pass.all_taps = {};
  }
  pass.in = pass.taps.front();
  // A nested model has no context of its own, and keeps its container's.
  const FrameSpan& span = plan_.signals()[i].span;
  pass.sequences.stretch *= plan_.timing().StretchOf(span);
  pass.sequences.extra += plan_.timing().ExtraOf(span);
  return pass;
}

Pass PlanRunner::BackwardPass(int i) {
  const PlanNode& node = plan_.nodes()[i];
  Pass pass = ForwardPass(i);
  pass.out_diff = View(node.diff);
  for (const Tap& tap : node.taps) pass.tap_diffs.push_back(View(tap.diff));
  pass.in_diff = pass.tap_diffs.front();
  return pass;
}

void PlanRunner::Begin(int rows, const BatchContext& batch) {
  rows_ = rows;
  batch_ = batch;
}

void PlanRunner::RunStep(const PlanStep& step) {
  const InLayer layer(device_, plan_.nodes()[step.node].layer, step.phase);
  step.run(*this);
}

void PlanRunner::Forward() {
  for (const PlanStep* step : plan_.forward_steps()) RunStep(*step);
}

void PlanRunner::Backward(Optimizer& optimizer) {
  optimizer_ = &optimizer;
  for (const PlanStep* step : plan_.backward_steps()) {
    if (step->phase == Phase::kUpdate && step != plan_.backward_steps().back()) {
      // Nothing below needs an update, so it runs beside the rest of the backward pass.
      device_.Beside([&] { RunStep(*step); });
    } else {
      RunStep(*step);
    }
  }
}

void PlanRunner::RunDerivatives() {
  for (const PlanStep* step : plan_.backward_steps()) {
    if (step->phase != Phase::kUpdate) RunStep(*step);
  }
}

void PlanRunner::RunUpdates(Optimizer& optimizer) {
  optimizer_ = &optimizer;
  for (const PlanStep* step : plan_.backward_steps()) {
    if (step->phase == Phase::kUpdate) RunStep(*step);
  }
}

MixedView PlanRunner::Run(ConstMatrixView in, const BatchContext& batch) {
  Reserve(in.rows(), batch.sequences.streams());
  Begin(in.rows(), batch);
  CopyAndRound(device_, in, Input());
  Forward();
  if (batch.is_training) EndTrainingStep();
  return Output();
}

void PlanRunner::EndTrainingStep() {
  const auto is_random = [](const PlanNode& node) {
    return node.component != nullptr && node.component->is_random();
  };
  if (std::ranges::any_of(plan_.nodes(), is_random)) device_.Run(AdvanceCounter{step_.data()});
}

void PlanRunner::SetTrainingSteps(int64_t count) {
  const auto wrapped = static_cast<int>(count);
  device_.Run(CopyH2D{.from = std::span(&wrapped, 1), .to = step_});
}

void PlanRunner::Exchange(const StateExchange& state) {
  ExchangeValue(device_, step_, [&](int& step) { state("count", step); });
  for (const PlanNode& node : plan_.nodes()) {
    if (node.index == kNone) continue;
    node.component->ExchangeCarried(device_,
                                    state.Part("carried").Part(std::to_string(node.index)));
  }
}

}  // namespace doppio

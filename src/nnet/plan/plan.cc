#include "nnet/plan/plan.h"

#include <algorithm>
#include <utility>

#include "nnet/components/routing.h"
#include "nnet/plan/fusion.h"
#include "nnet/plan/plain-steps.h"

namespace doppio {
namespace {

std::vector<int> SignalsOf(std::span<const PlanOutput> outputs) {
  std::vector<int> signals(outputs.size());
  std::ranges::transform(outputs, signals.begin(), &PlanOutput::signal);
  return signals;
}

std::string LayerName(const Component& component, int index, const PlanOptions& options) {
  if (!options.outer_layer.empty()) return options.outer_layer;
  const std::string_view type = component.type();
  return fmt::format("{}{} {}", options.layer_prefix, options.first_number + index,
                     type.substr(1, type.size() - 2));
}

}  // namespace

Plan::Plan(Device& device, ComponentList components, const Wiring& wiring,
           const PlanOptions& options, std::vector<PlanOutput> outputs)
    : options_(options),
      rounds_(options.may_round && device.precision() == Precision::kMixed),
      timing_(components, wiring, options.subsampling, SignalsOf(outputs)) {
  if (outputs.empty()) {
    for (const Wiring::Output& output : wiring.outputs) outputs.push_back({output.signal});
  }
  AddNodes(components, wiring, outputs);
  if (options.learns) AddDerivatives();
  MoveComponents(device, components);
  AddPlainSteps(*this);
  if (options.fuse) Fuse(*this, device);
  OrderSteps();
  ChooseFormats();
}

int Plan::SoleReader(int i) const {
  if (i == kNone || nodes_[i].readers.size() != 1) return kNone;
  const auto [reader, tap] = nodes_[i].readers.front();
  return nodes_[reader].taps[tap].span == signals_[i].span ? reader : kNone;
}

int Plan::AddNode(PlanNode node, int dim, FrameSpan span) {
  for (int k = 0; k < std::ssize(node.taps); ++k)
    nodes_[node.taps[k].signal].readers.push_back({size(), k});
  nodes_.push_back(std::move(node));
  signals_.push_back({dim, span});
  return size() - 1;
}

Tap Plan::TapOf(int signal, FrameSpan span, const std::string& layer) {
  const int dim = signals_[signal].dim;
  const int stride = signals_[signal].span.stride;
  if (span.stride == stride) return {signal, span};
  inserted_.push_back(std::make_unique<Subsample>(Dims{dim, dim}, span.stride / stride));
  const Tap all{signal, {span.first, span.last, stride}};
  return {AddNode({.component = inserted_.back().get(), .layer = layer, .taps = {all}}, dim, span),
          span};
}

void Plan::AddNodes(ComponentList components, const Wiring& wiring,
                    std::span<const PlanOutput> outputs) {
  // Where each of the model's signals is: in which of the plan's, and how many frames later.
  std::vector<Edge> places(wiring.signals(), {0});
  const auto tap_of = [&](int signal, FrameSpan span, const std::string& layer) {
    return TapOf(places[signal].signal, span.Shifted(places[signal].offset), layer);
  };

  const int input_dim = wiring.input_dim();
  AddNode({.layer = options_.outer_layer}, input_dim, timing_.input());
  for (int i = 0, first = 0; wiring.inputs.size() > 1 && i < std::ssize(wiring.inputs); ++i) {
    const auto& [name, dim] = wiring.inputs[i];
    if (const std::optional<FrameSpan> span = timing_.SpanOf(i)) {
      Component* range =
          inserted_.emplace_back(std::make_unique<DimRange>(Dims{input_dim, dim}, first)).get();
      places[i] = {AddNode({.component = range, .layer = name, .taps = {TapOf(0, *span, name)}},
                           dim, *span)};
    }
    first += dim;
  }

  for (int i = 0; i < std::ssize(components); ++i) {
    const std::optional<FrameSpan> span = timing_.SpanOf(wiring.SignalOf(i));
    if (!span) continue;
    Component& component = *components[i];
    Edge& place = places[wiring.SignalOf(i)];
    if (component.type() == Subsample::kType) {
      const Timing::Tap& tap = timing_.TapsOf(i).front();
      place = places[tap.signal];
      place.offset += tap.span.first - span->first;
      continue;
    }
    PlanNode node{.component = &component, .index = i, .layer = LayerName(component, i, options_)};
    for (const Timing::Tap& tap : timing_.TapsOf(i))
      node.taps.push_back(tap_of(tap.signal, tap.span, node.layer));
    place = {AddNode(std::move(node), component.output_dim(), *span)};
  }

  std::vector<Tap> taps;
  for (const PlanOutput& output : outputs)
    taps.push_back(tap_of(output.signal, timing_.output(), std::string(kMainOutput)));
  first_output_ = size();
  for (size_t k = 0; k < outputs.size(); ++k)
    AddNode({.taps = {taps[k]}, .takes_bias = outputs[k].takes_bias}, 0, timing_.output());
}

int Plan::AddSignalLike(int signal, FrameSpan span) {
  signals_.push_back({signals_[signal].dim, span});
  return static_cast<int>(signals_.size()) - 1;
}

void Plan::AddDerivatives() {
  for (int i = 0; i < size(); ++i) {
    PlanNode& node = nodes_[i];
    const bool is_output = i >= first_output_;
    bool learns = i == 0 ? options_.derives_input : !is_output && node.component->is_trainable();
    for (Tap& tap : node.taps) {
      const int whole = nodes_[tap.signal].diff;
      if (whole == kNone && !is_output) continue;
      learns = !is_output;
      tap.diff = whole != kNone && SoleReader(tap.signal) == i
                     ? whole
                     : AddSignalLike(tap.signal, tap.span);
    }
    if (learns) node.diff = AddSignalLike(i, signals_[i].span);
  }
}

void Plan::MoveComponents(Device& device, ComponentList components) {
  std::vector<bool> derives_input(components.size());
  for (const PlanNode& node : nodes_) {
    if (node.index != kNone) derives_input[node.index] = node.taps.front().diff != kNone;
  }
  for (int i = 0; i < std::ssize(components); ++i) {
    Setting setting{.rounds = rounds_ && components[i]->multiplies(), .nested = options_};
    setting.nested.derives_input = derives_input[i];
    setting.nested.subsampling = 0;
    setting.nested.outer_layer = LayerName(*components[i], i, options_);
    components[i]->MoveTo(device, setting);
  }
}

void Plan::OrderSteps() {
  const auto add = [](std::vector<const PlanStep*>& steps, const PlanStep& step) {
    if (step.run) steps.push_back(&step);
  };
  for (const PlanNode& node : nodes_) add(forward_steps_, node.forward);
  std::vector<std::vector<int>> held_back(size());
  for (int i = size() - 1; i >= 0; --i) {
    const PlanNode& node = nodes_[i];
    add(backward_steps_, node.sum);
    for (const int above : held_back[i]) add(backward_steps_, nodes_[above].update);
    add(backward_steps_, node.backward);
    if (node.update_after == kNone) {
      add(backward_steps_, node.update);
    } else {
      held_back[node.update_after].push_back(i);
    }
  }
}

void Plan::ChooseFormats() {
  // What the caller does.
  PlanStep outside{.writes = {{0, Format::kFloats}}};
  if (nodes_[0].diff != kNone) outside.reads.push_back({nodes_[0].diff, Format::kFloats});
  for (const PlanNode& output : std::span(nodes_).subspan(first_output_)) {
    const Tap& tap = output.taps.front();
    outside.reads.push_back({tap.signal, Format::kFloats});
    if (tap.diff != kNone) outside.writes.push_back({tap.diff, Format::kFloats});
  }
  std::vector<const PlanStep*> steps = forward_steps_;
  steps.insert(steps.end(), backward_steps_.begin(), backward_steps_.end());
  steps.push_back(&outside);

  std::vector<bool> is_factor(signals_.size());
  for (const PlanStep* step : steps) {
    for (const auto [signal, format] : step->reads) {
      if (format == Format::kFactor && rounds_) is_factor[signal] = true;
      if (format == Format::kFloats || !rounds_ || !options_.fuse)
        signals_[signal].floats_are_read = true;
    }
  }
  for (const PlanStep* step : steps) {
    for (const auto [index, format] : step->writes) {
      PlanSignal& signal = signals_[index];
      signal.has_floats =
          signal.has_floats || signal.floats_are_read || format == Format::kFloats || !rounds_;
      signal.has_rounded = is_factor[index] || !signal.has_floats;
    }
  }
}

}  // namespace doppio

#include "nnet/model/network.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "base/text.h"
#include "nnet/components/routing.h"
#include "nnet/model/timing.h"

namespace doppio {
namespace {

constexpr int kRemoved = -1;

bool IsNumber(std::string_view name) { return !name.empty() && name[0] >= '0' && name[0] <= '9'; }

/// The marks separate the parts of <From> and of --objective-function.
void CheckName(std::string_view name) {
  CheckWord(name, "a name");
  Require(!IsNumber(name) && name.find_first_of("<>,@=*") == std::string_view::npos,
          "the name {} can't start with a digit, or hold any of <>,@=*", Quoted(name));
}

}  // namespace

Network::Network(Components chain) {
  for (auto& component : chain) AddNode(std::move(component));
  Finish();
}

void Network::Name(const std::string& name, int signal) {
  CheckName(name);
  Require(signal_by_name_.emplace(name, signal).second, "the name {} is taken", Quoted(name));
}

int Network::AddInput(std::string name, int dim) {
  Require(empty(), "inputs come before all components");
  Require(dim > 0 && dim <= std::numeric_limits<int>::max() - input_dim(),
          "an input can't have {} values", dim);
  Name(name, wiring_.signals());
  wiring_.inputs.push_back({std::move(name), dim});
  return wiring_.signals() - 1;
}

int Network::AddNode(std::unique_ptr<Component> component, std::string name,
                     std::vector<Edge> from) {
  if (wiring_.inputs.empty()) AddInput(std::string(kMainInput), component->input_dim());
  const int signal = wiring_.signals();
  if (from.empty()) from = {{signal - 1}};
  std::vector<int> dims(from.size());
  std::ranges::transform(from, dims.begin(), [&](const Edge& edge) { return DimOf(edge.signal); });
  component->Connect(dims);
  if (!name.empty()) Name(name, signal);
  wiring_.nodes.push_back({std::move(name), std::move(from)});
  components_.push_back(std::move(component));
  return signal;
}

void Network::AddOutput(std::string name, int signal) {
  CheckName(name);
  Require(std::ranges::count(wiring_.outputs, name, &Wiring::Output::name) == 0,
          "there are two outputs called {}", Quoted(name));
  Require(MakerOf(signal) != nullptr, "the output {} needs a component between it and the input",
          Quoted(name));
  wiring_.outputs.push_back({std::move(name), signal});
}

void Network::Finish() {
  if (empty()) {
    *this = {};
    return;
  }
  if (wiring_.outputs.empty()) AddOutput(std::string(kMainOutput), wiring_.signals() - 1);
  const std::vector<bool> used = FindUsed();
  for (int node = size() - 1; node >= 0; --node) {
    Require(used[wiring_.SignalOf(node)], "component {}, {}, leads to no output",
            wiring_.NameOf(wiring_.SignalOf(node)), components_[node]->type());
  }
  CheckTiming(components_, wiring_);
}

int Network::DimOf(int signal) const {
  const Component* maker = MakerOf(signal);
  return maker != nullptr ? maker->output_dim() : wiring_.inputs[signal].dim;
}

const Component* Network::MakerOf(int signal) const {
  const int node = wiring_.NodeOf(signal);
  return node < 0 ? nullptr : components_[node].get();
}

int Network::FindSignal(std::string_view name) const {
  if (IsNumber(name)) {
    const int number = ParseNumber<int>(name);
    Require(number >= 1 && number <= size(), "there is no component {} before this", number);
    return wiring_.SignalOf(number - 1);
  }
  if (const auto found = signal_by_name_.find(name); found != signal_by_name_.end())
    return found->second;
  std::vector<std::string> known;
  known.reserve(signal_by_name_.size());
  for (const auto& entry : signal_by_name_) known.push_back(entry.first);
  Fail("no input or earlier node is called {}{}", Quoted(name), Suggestion(name, known));
}

bool Network::has_time_structure() const { return HasTimeStructure(components_, wiring_); }

void Network::RequirePlainChain(std::string_view role) const {
  Require(is_chain() && !has_time_structure(),
          "{} must be a chain of components, without names, time offsets or a <Subsample>", role);
}

std::vector<bool> Network::FindUsed() const {
  std::vector<bool> used(wiring_.signals());
  for (const Wiring::Output& output : wiring_.outputs) used[output.signal] = true;
  for (int node = size() - 1; node >= 0; --node) {
    if (!used[wiring_.SignalOf(node)]) continue;
    for (const Edge& edge : wiring_.nodes[node].from) used[edge.signal] = true;
  }
  return used;
}

void Network::TakeNodes(Network& source, const std::vector<bool>& kept, std::vector<int>& signals) {
  const Wiring& wiring = source.wiring_;
  const auto renumber = [&](int signal) {
    Require(signals[signal] != kRemoved, "{} would go, but the rest of the model needs it",
            Quoted(wiring.NameOf(signal)));
    return signals[signal];
  };
  for (int i = 0; i < source.size(); ++i) {
    if (!kept[wiring.SignalOf(i)]) continue;
    Wiring::Node node = wiring.nodes[i];
    for (Edge& edge : node.from) edge.signal = renumber(edge.signal);
    if (signal_by_name_.contains(node.name)) node.name.clear();
    signals[wiring.SignalOf(i)] =
        AddNode(std::move(source.components_[i]), std::move(node.name), std::move(node.from));
  }
  if (empty()) return;
  for (const Wiring::Output& output : wiring.outputs)
    AddOutput(output.name, renumber(output.signal));
}

void Network::RemoveUnused() {
  Network old = std::exchange(*this, {});
  std::vector<int> signals(old.wiring_.signals(), kRemoved);
  int next = 0;
  for (const Wiring::Input& input : old.wiring_.inputs)
    signals[next++] = AddInput(input.name, input.dim);
  TakeNodes(old, old.FindUsed(), signals);
  Finish();
}

void Network::KeepOutputs(std::span<const std::string> names) {
  std::vector<std::string> known;
  known.reserve(wiring_.outputs.size());
  for (const Wiring::Output& output : wiring_.outputs) known.push_back(output.name);
  const std::vector<Wiring::Output> all = std::exchange(wiring_.outputs, {});
  for (const std::string& name : names) {
    const auto found = std::ranges::find(all, name, &Wiring::Output::name);
    Require(found != all.end(), "the model has no output {}{}", Quoted(name),
            Suggestion(name, known));
    AddOutput(name, found->signal);
  }
  RemoveUnused();
}

void Network::RemoveFirst(int count) {
  Require(count >= 0 && count <= size(), "can't remove {} of {} components", count, size());
  if (count == 0) return;
  Network old = std::exchange(*this, {});
  const int last = old.wiring_.SignalOf(count - 1);
  std::vector<int> signals(old.wiring_.signals(), kRemoved);
  signals[last] = AddInput(std::string(kMainInput), old.DimOf(last));
  std::vector<bool> kept(signals.size(), true);
  std::fill_n(kept.begin(), last + 1, false);
  TakeNodes(old, kept, signals);
  Finish();
}

void Network::RemoveLast(int count) {
  Require(count >= 0 && count <= size(), "can't remove {} of {} components", count, size());
  if (count == 0) return;
  int signal = wiring_.outputs.front().signal;
  int offset = 0;
  for (int removed = 0; removed < count; ++removed) {
    const int node = wiring_.NodeOf(signal);
    Require(node >= 0, "the main output has only {} components below it", removed);
    const std::vector<Edge>& from = wiring_.nodes[node].from;
    Require(from.size() == 1, "can't remove component {}, which has {} inputs", node + 1,
            from.size());
    signal = from.front().signal;
    offset = offset * components_[node]->subsampling() + from.front().offset;
  }
  if (offset != 0) {  // an output has none, so a node must keep it
    const Dims dims{DimOf(signal), DimOf(signal)};
    signal = AddNode(std::make_unique<SumComponent>(dims, Vector{1}), "", {{signal, offset}});
  }
  wiring_.outputs.front().signal = signal;
  RemoveUnused();
}

void Network::Append(Network other) {
  if (other.empty()) return;
  if (empty()) {
    *this = std::move(other);
    return;
  }
  Require(other.wiring_.inputs.size() == 1, "a model with {} inputs can't follow another",
          other.wiring_.inputs.size());
  std::vector<int> signals(other.wiring_.signals(), kRemoved);
  signals[0] = wiring_.outputs.front().signal;
  const std::vector<Wiring::Output> earlier = std::exchange(wiring_.outputs, {});
  TakeNodes(other, std::vector<bool>(signals.size(), true), signals);
  for (const Wiring::Output& head : std::span(earlier).subspan(1))
    AddOutput(head.name, head.signal);
  Finish();
}

}  // namespace doppio

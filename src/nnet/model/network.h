// Components with their wiring.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "nnet/component.h"
#include "nnet/model/wiring.h"

namespace doppio {

/// It is built from the inputs up, and each addition is checked. An empty one has no signals.
class Network {
 public:
  Network() = default;
  explicit Network(Components chain);

  /// Both return the new signal. Inputs come first; without any, the first node gets one. Without
  /// edges, a node reads the last signal.
  int AddInput(std::string name, int dim);
  int AddNode(std::unique_ptr<Component> component, std::string name = "",
              std::vector<Edge> from = {});
  void AddOutput(std::string name, int signal);
  /// Without outputs, the last signal becomes one. Throws if a node leads to none.
  void Finish();

  ComponentList components() const { return components_; }
  const Wiring& wiring() const { return wiring_; }
  bool empty() const { return components_.empty(); }
  int size() const { return static_cast<int>(components_.size()); }
  /// Whether Kaldi's format can hold the wiring.
  bool is_chain() const { return empty() || wiring_ == Wiring::Chain(size(), input_dim()); }
  /// Whether it has time offsets or subsampling of its own.
  bool has_time_structure() const;

  /// Of all inputs, and of the main output.
  int input_dim() const { return wiring_.input_dim(); }
  int output_dim() const { return empty() ? 0 : DimOf(wiring_.outputs.front().signal); }
  int DimOf(int signal) const;
  /// Null for an input.
  const Component* MakerOf(int signal) const;
  /// By its name or its node's number. Throws if there is none.
  int FindSignal(std::string_view name) const;

  /// Throws unless it is a chain without time offsets, as `role` needs it.
  void RequirePlainChain(std::string_view role) const;
  Components TakeComponents() && { return std::move(components_); }

  /// Keeps these outputs, in this order, and the nodes that they need.
  void KeepOutputs(std::span<const std::string> names);
  /// The first nodes go, and the last of them becomes the input.
  void RemoveFirst(int count);
  /// The main output moves back by so many nodes.
  void RemoveLast(int count);
  /// `other` reads the main output, and its outputs take the place of that.
  void Append(Network other);

 private:
  void Name(const std::string& name, int signal);
  /// For each signal, whether an output needs it.
  std::vector<bool> FindUsed() const;
  void RemoveUnused();
  /// Moves over the nodes of `source` that are `kept`. `signals` says what each of its signals is
  /// here, and is filled in for those nodes.
  void TakeNodes(Network& source, const std::vector<bool>& kept, std::vector<int>& signals);

  Components components_;
  Wiring wiring_;
  std::map<std::string, int, std::less<>> signal_by_name_;
};

}  // namespace doppio

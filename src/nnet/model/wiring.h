// How a network's components are connected.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace doppio {

inline constexpr std::string_view kMainInput = "input";
inline constexpr std::string_view kMainOutput = "output";

/// One input of a node: a signal, so many of its steps later.
struct Edge {
  int signal;
  int offset = 0;

  bool operator==(const Edge&) const = default;
};

/// Signals are numbered: first the network's inputs, and then the output of each node. Node i runs
/// component i, and reads only earlier signals.
struct Wiring {
  /// The features hold all inputs side by side.
  struct Input {
    std::string name;
    int dim;
    bool operator==(const Input&) const = default;
  };
  struct Node {
    std::string name;  // optional
    std::vector<Edge> from;
    bool operator==(const Node&) const = default;
  };
  struct Output {
    std::string name;
    int signal;
    bool operator==(const Output&) const = default;
  };

  std::vector<Input> inputs;
  std::vector<Node> nodes;
  std::vector<Output> outputs;  // the first is the main one

  /// Each of `size` nodes reads the one before, as in Kaldi's nnet1.
  static Wiring Chain(int size, int input_dim) {
    Wiring chain{.inputs = {{std::string(kMainInput), input_dim}},
                 .outputs = {{std::string(kMainOutput), size}}};
    for (int i = 0; i < size; ++i) chain.nodes.push_back({.from = {{i}}});
    return chain;
  }

  int signals() const { return static_cast<int>(inputs.size() + nodes.size()); }
  int SignalOf(int node) const { return static_cast<int>(inputs.size()) + node; }
  /// Negative for an input.
  int NodeOf(int signal) const { return signal - static_cast<int>(inputs.size()); }
  /// A node without a name goes by its number, from 1.
  std::string NameOf(int signal) const {
    const int node = NodeOf(signal);
    if (node < 0) return inputs[signal].name;
    return nodes[node].name.empty() ? std::to_string(node + 1) : nodes[node].name;
  }
  int input_dim() const {
    int dim = 0;
    for (const Input& input : inputs) dim += input.dim;
    return dim;
  }

  bool operator==(const Wiring&) const = default;
};

}  // namespace doppio

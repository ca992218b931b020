// A network, compiled: a table of signals, and the steps that compute them and their derivatives.
//
//   1. Each component that an output needs becomes a node, with the frames that Timing gives it.
//   2. Each node gets its plain steps, which call the component. They are the reference.
//   3. Fuse() replaces the steps of some neighbours by fewer.
//   4. What the steps read and write decides which signals exist, as floats, in 16 bits or both.
//
// It holds for any number of streams and outputs. A PlanRunner has the memory.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "nnet/component.h"
#include "nnet/model/timing.h"

namespace doppio {

class PlanRunner;

/// No node, or no signal.
inline constexpr int kNone = -1;

/// Values or derivatives, with a row for each frame of `span` in each stream.
struct PlanSignal {
  int dim;
  FrameSpan span;
  bool has_floats = false;  // it has neither if fusion has done away with it
  bool has_rounded = false;
  bool floats_are_read = false;
  int floats_of = kNone;  // another signal, which it overwrites
};

/// How a step reads or writes a signal. A writer fills every copy that the signal has.
enum class Format {
  kFloats,
  kFactor,  // of a product: rounded in mixed precision, and else floats
  kAny,
};

struct Access {
  int signal;
  Format format;
};

/// `reads` and `writes` choose the formats of signals. They are not all that a step depends on: its
/// place in the order comes from its slot in a PlanNode.
struct PlanStep {
  int node = kNone;  // under whose layer the profile books it
  Phase phase = Phase::kForward;
  std::vector<Access> reads;
  std::vector<Access> writes;
  std::function<void(PlanRunner& runner)> run;  // null if there is no such step
};

/// Neighbouring steps of a signal, as a node reads them.
struct Tap {
  int signal;
  FrameSpan span;
  /// The derivative at these frames. If they are the whole signal and have no other reader, it is
  /// the signal's own.
  int diff = kNone;
};

struct SignalReader {
  int node;
  int tap;
};

/// Node i makes signal i. Node 0 is the input, and the last ones stand for the outputs: those have
/// no component.
struct PlanNode {
  Component* component = nullptr;
  int index = kNone;  // among the model's components
  std::string layer;
  std::vector<Tap> taps;
  std::vector<SignalReader> readers;
  int diff = kNone;  // the derivative at its output, if anything up to here learns

  PlanStep forward;
  PlanStep sum;  // of its readers' derivatives, into `diff`
  PlanStep backward;
  PlanStep update;
  int update_after = kNone;  // a node whose `sum` reads this one's old weights
  /// For fused steps that have memory of their own. It follows the component's Reserve().
  std::function<void(Device& device, const Capacity& capacity)> reserve;

  bool takes_bias = false;  // an output's reader can add a bias itself,
  ConstVectorView bias;     // and must add this one
};

/// A signal of the model that the caller reads, and in training gives a derivative.
struct PlanOutput {
  int signal;
  bool takes_bias = false;
};

class Plan {
 public:
  /// Moves the components to the device; they must outlive this. Without `outputs`, it computes the
  /// wiring's.
  Plan(Device& device, ComponentList components, const Wiring& wiring, const PlanOptions& options,
       std::vector<PlanOutput> outputs = {});
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  const PlanOptions& options() const { return options_; }
  const Timing& timing() const { return timing_; }
  /// Whether products take rounded factors.
  bool rounds() const { return rounds_; }
  std::span<const PlanSignal> signals() const { return signals_; }
  std::span<const PlanNode> nodes() const { return nodes_; }
  const PlanNode& OutputNode(int output) const { return nodes_[first_output_ + output]; }

  /// In the order in which they run. Updates are among the backward steps.
  std::span<const PlanStep* const> forward_steps() const { return forward_steps_; }
  std::span<const PlanStep* const> backward_steps() const { return backward_steps_; }

  // For Fuse().

  int size() const { return static_cast<int>(nodes_.size()); }
  PlanNode& node(int i) { return nodes_[i]; }
  PlanSignal& signal(int i) { return signals_[i]; }
  /// The node that reads all of this one's signal, if nothing else reads it.
  int SoleReader(int i) const;
  /// Node i's component, if there is such a node and it is a T.
  template <typename T>
  T* As(int i) const {
    return i == kNone ? nullptr : dynamic_cast<T*>(nodes_[i].component);
  }

 private:
  int AddNode(PlanNode node, int dim, FrameSpan span);
  /// With a Subsample in between, if the signal has more frames than the span.
  Tap TapOf(int signal, FrameSpan span, const std::string& layer);
  void AddNodes(ComponentList components, const Wiring& wiring,
                std::span<const PlanOutput> outputs);
  int AddSignalLike(int signal, FrameSpan span);
  void AddDerivatives();
  void MoveComponents(Device& device, ComponentList components);
  void OrderSteps();
  void ChooseFormats();

  PlanOptions options_;
  bool rounds_;
  Timing timing_;
  Components inserted_;
  std::vector<PlanSignal> signals_;
  std::vector<PlanNode> nodes_;
  int first_output_ = 0;
  std::vector<const PlanStep*> forward_steps_;
  std::vector<const PlanStep*> backward_steps_;
};

}  // namespace doppio

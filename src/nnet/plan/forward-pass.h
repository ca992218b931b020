// Runs components in order, on buffers that are planned beforehand.
#pragma once

#include <string>
#include <vector>

#include "cumatrix/cu-matrix.h"
#include "nnet/component.h"

namespace doppio {

/// What a step is told about its batch, apart from the rows.
struct BatchContext {
  Sequences sequences;
  bool is_training = false;
  /// A nested model's random choices follow from its container's.
  const int* outer_step = nullptr;
  uint64_t outer_key = 0;
};

/// Signal i is the input of component i, and the last signal is the output.
class ForwardPass {
 public:
  /// Moves the components to the device; they must outlive this. `input_dim` is theirs, if there
  /// are any.
  ForwardPass(Device& device, ComponentList components, int input_dim,
              const ForwardOptions& options);

  Device& device() const { return device_; }
  ComponentList components() const { return components_; }
  int size() const { return static_cast<int>(components_.size()); }
  bool fuses() const { return options_.fuse; }
  /// Books ops under component i.
  InLayer Enter(int i, Phase phase) const { return {device_, layer_names_[i], phase}; }
  /// Whether the products of component i take rounded operands.
  bool Rounds(int i) const;

  /// Spares the memory of the last signal, for a caller that never runs the last component.
  void DropOutput() { has_output_ = false; }

  /// Makes room for batches of `rows` frames. Returns whether that moved the signals, which
  /// leaves recorded steps invalid.
  bool Reserve(int rows, int streams);
  int capacity() const { return capacity_; }
  int streams() const { return streams_; }

  MixedView Signal(int i, int rows) { return signals_[i].view().RowRange(0, rows); }

  /// Runs the first `count` components on Signal(0), and returns Signal(count).
  MixedView Propagate(int count, int rows, const BatchContext& batch);

  /// A whole step without a backward pass: makes room, copies `in` to Signal(0), and propagates.
  MixedView Run(int count, ConstMatrixView in, const BatchContext& batch);

  /// Component i's pass, without derivatives.
  Pass PassOf(int i, int rows, const BatchContext& batch);

  /// Gives the next training batch other random choices.
  void EndTrainingStep();
  /// As if that had been called so often.
  void SetTrainingSteps(int64_t count);

  /// That count, and what the components carry from batch to batch. After Reserve().
  void Exchange(const StateExchange& state);

 private:
  Device& device_;
  ComponentList components_;
  int input_dim_;
  ForwardOptions options_;
  bool has_output_ = true;
  int capacity_ = 0;
  int streams_ = 0;
  std::vector<std::string> layer_names_;
  std::vector<MixedMatrix> signals_;
  CuVector scratch_;
  CuArray<int> step_;
};

}  // namespace doppio

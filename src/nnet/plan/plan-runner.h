// Holds the memory of a Plan, and runs its steps on batches.
#pragma once

#include <vector>

#include "cumatrix/cu-matrix.h"
#include "cumatrix/ops/randomize.h"
#include "nnet/plan/plan.h"

namespace doppio {

/// What a step is told about its batch, apart from the rows.
struct BatchContext {
  Sequences sequences;  // of the outputs
  bool is_training = false;
  Reducer* reducer = nullptr;  // to the ranks that have the rest of the batch
  /// A nested model's random choices follow from its container's.
  const int* outer_step = nullptr;
  uint64_t outer_key = 0;
};

/// `rows` always counts the rows of an output. The input has more if the network has context.
class PlanRunner {
 public:
  /// See Plan. The device must outlive this.
  PlanRunner(Device& device, ComponentList components, const Wiring& wiring,
             const PlanOptions& options, std::vector<PlanOutput> outputs = {});
  /// For a chain, which must not be empty.
  PlanRunner(Device& device, ComponentList chain, const PlanOptions& options);

  Device& device() const { return device_; }
  const Plan& plan() const { return plan_; }
  /// The frames to gather for it.
  InputWindow input_window() const;
  /// Those of the components that it runs.
  std::vector<Parameter*> Parameters() const;

  /// Makes room. Returns whether that moved the signals, which leaves recorded steps invalid.
  bool Reserve(int rows, int streams);
  int capacity() const { return capacity_; }
  int streams() const { return streams_; }
  /// Where the caller writes a batch.
  MixedView Input(int rows, int streams) { return View(0, rows, streams); }

  /// All calls below are about this batch, until the next.
  void Begin(int rows, const BatchContext& batch);
  MixedView Input() { return View(0); }
  void Forward();
  MixedView Output(int output = 0) { return View(plan_.OutputNode(output).taps.front()); }

  /// The caller writes these before the backward pass.
  MixedView OutputDiff(int output = 0) { return View(plan_.OutputNode(output).taps.front().diff); }
  /// Derivatives and updates, each of those beside the derivatives below it.
  void Backward(Optimizer& optimizer);
  /// The same in two halves, for a nested model.
  void RunDerivatives();
  void RunUpdates(Optimizer& optimizer);
  MixedView InputDiff() { return View(plan_.nodes().front().diff); }

  /// A whole forward pass of a network without context: makes room, and copies `in` to the input.
  MixedView Run(ConstMatrixView in, const BatchContext& batch);

  /// Gives the next training batch other random choices.
  void EndTrainingStep();
  /// As if that had been called so often.
  void SetTrainingSteps(int64_t count);
  /// That count, and what the components carry from batch to batch. After Reserve().
  void Exchange(const StateExchange& state);

  // For the steps.

  int batch_streams() const { return batch_.sequences.streams(); }
  /// A signal that fusion has done away with has a shape but no data. kNone is empty.
  MixedView View(int signal) { return View(signal, rows_, batch_.sequences.streams()); }
  MixedView View(const Tap& tap);
  /// The row of `signal` at which the frames of `part` start.
  int FirstRow(const FrameSpan& part, int signal) const;
  /// Node i's, without derivatives and with them.
  Pass ForwardPass(int i);
  Pass BackwardPass(int i);
  VectorView scratch() { return scratch_; }
  Optimizer& optimizer() const { return *optimizer_; }

 private:
  struct Memory {
    CuMatrix floats;
    BasicCuMatrix<Bf16> rounded;
  };

  int RowsOf(const FrameSpan& span, int rows, int streams) const;
  int CapacityOf(const FrameSpan& span) const;
  MixedView View(int signal, int rows, int streams);
  void RunStep(const PlanStep& step);

  Device& device_;
  Plan plan_;
  int capacity_ = 0;
  int streams_ = 0;
  std::vector<Memory> memory_;  // of each signal
  CuVector scratch_;
  CuArray<int> step_;

  int rows_ = 0;
  BatchContext batch_;
  Optimizer* optimizer_ = nullptr;
};

}  // namespace doppio

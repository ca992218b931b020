// One direction of an LSTM layer: its parameters, its buffers, and its ops.
//
// Only the recurrence is inside the loop over time; every other product covers all steps at once.
// A projection r = W_m m would put a second product in the loop. *Folding* avoids that: with
// F = W_r W_m the gates follow from m directly, and r is one more product after the loop. But
// F is larger than the two where the projection is narrow, so Lstm chooses between the forms.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cumatrix/ops/lstm-sequence.h"
#include "nnet/component.h"

namespace doppio {

struct LstmShape {
  int input;
  int cells;
  int output;         // of one direction
  bool is_projected;  // Kaldi's kind, which also has peepholes
};

/// What one batch does in one direction.
struct LstmPass {
  const Pass& pass;
  LstmClips clips;
  bool is_folded;
  bool carries_state;
  bool r_is_out;       // or else r has a buffer of its own, and is copied
  MatrixView scratch;  // rows x cells, with a projection
  MixedView out;       // this direction's columns
  MixedView out_diff;

  int streams() const { return pass.sequences.streams(); }
  int rows() const { return pass.in.rows(); }
  int steps() const { return rows() / streams(); }
};

class LstmDirection {
 public:
  /// `prefix` starts the parameters' names.
  LstmDirection(const LstmShape& shape, bool is_reverse, const std::string& prefix,
                Learning of_matrices, Learning of_vectors);

  /// In the file's order.
  std::vector<Parameter*> Parameters();
  void AddToForgetBias(float offset);

  void Reserve(Device& device, const Capacity& capacity, bool may_fold);
  MatrixView saved_state() { return saved_state_; }

  Factor input_weights() { return input_weights_.value(); }
  /// folded = weights * W_m, beside the ops that follow.
  void FoldInto(Device& device, const Factor& weights, const MixedView& folded);

  /// A forward pass is Fold and Start, then RunSteps or an LstmSequence on Operands, then Finish.
  /// Fold runs beside what follows. In a wavefront, the input's product is not Start's.
  void Fold(const LstmPass& x);
  void Start(const LstmPass& x, bool with_input);
  void RunSteps(const LstmPass& x);
  void Finish(const LstmPass& x);
  LstmSequenceOp::Direction Operands(const LstmPass& x);
  /// Empty if the loop needs no product for the projection.
  LstmSequenceOp::Projection ProjectionInLoop(const LstmPass& x);

  /// The same for the backward pass, which needs cleared sums. It uses out_diff up.
  void ClearSums(Device& device) { device.Run(SetZero{backward_sums_}); }
  void StartBackward(const LstmPass& x);
  void RunStepsBackward(const LstmPass& x);
  /// in_diff = this direction's share + beta * in_diff.
  void Backpropagate(const LstmPass& x, float beta, const MixedView& in_diff);
  void Gradient(const LstmPass& x, Optimizer& optimizer);

 private:
  struct Projection {
    Parameter peephole_i;
    Parameter peephole_f;
    Parameter peephole_o;
    Parameter weights;  // output x cells
  };

  /// A buffer with a step more than the batch, for the state that the first step starts from.
  struct Timeline {
    MixedView all;
    MixedView before;  // for each step, the one before it
    MixedView start;
  };

  Timeline Split(MixedMatrix& buffer, const LstmPass& x) const;
  MixedView R(const LstmPass& x) { return x.r_is_out ? x.out : Split(r_, x).all; }
  MixedView RDiff(const LstmPass& x);
  /// The rows of the step that comes n-th in this direction.
  MixedView Nth(const MixedView& matrix, int n, const LstmPass& x) const;

  LstmShape shape_;
  bool is_reverse_;
  Parameter input_weights_;      // 4 cells x input
  Parameter recurrent_weights_;  // 4 cells x output
  Parameter bias_;
  std::optional<Projection> projection_;

  MixedMatrix gates_;
  MixedMatrix c_;
  MixedMatrix r_;
  // With a projection, one of these holds m for the gradient. Without, m is r.
  CuMatrix m_;
  BasicCuMatrix<Bf16> rounded_m_;
  MixedMatrix folded_;
  MixedMatrix r_diff_;  // a copy of out_diff, if that starts at a column which products are slow on
  CuMatrix backward_sums_;  // streams x 8 cells: LstmMemory's sums, and then its c_diff
  CuMatrix saved_state_;    // streams x (cells + output), for the next batch
};

}  // namespace doppio

// Turns gradients into changes of parameters.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "cumatrix/cu-matrix.h"
#include "cumatrix/ops/fused-product.h"
#include "cumatrix/ops/step-scalars.h"
#include "cumatrix/ops/table-rows.h"
#include "cumatrix/ops/update.h"
#include "cumatrix/runtime/reducer.h"
#include "io/state-exchange.h"
#include "optimizer/optimizer-options.h"
#include "optimizer/orthogonalizer.h"
#include "optimizer/parameter.h"

namespace doppio {

/// Kaldi's SGD, AdamW or Muon. A component says what a gradient is made of; whether it is stored or
/// folded into the update is decided here. A parameter that is not trainable costs nothing.
class Optimizer {
 public:
  /// The parameters must be on the device. `fuse` must be the pass's: a fused one may write only
  /// the rounded copy of a derivative, and the unfused update of a bias reads its floats. With a
  /// `reducer`, each gradient is the sum of those of all ranks.
  Optimizer(Device& device, std::span<Parameter* const> parameters, const OptimizerOptions& options,
            bool fuse, Reducer* reducer = nullptr);

  /// Sets the rate. SGD also forgets its momentum, as Kaldi's does between iterations. A rate
  /// that moves within the iteration needs `has_moving_rate` in the options.
  void BeginIteration(const RatePlan& plan);
  /// Forgets all earlier steps, after the model has been set back.
  void Reset();
  void Exchange(const StateExchange& state);

  /// These two stand around the calls below, for a batch of `rows` rows.
  void BeginStep(const BatchShare& share = {});
  void EndStep(int rows);

  /// Moves each semi-orthogonal matrix towards its constraint. It is for use between steps.
  void Constrain();
  bool has_constraints() const;

  /// The gradient is out_diff^T * in. Both must stay as they are until EndStep().
  void StepAlongProduct(Parameter& parameter, const MixedView& out_diff, const MixedView& in);
  /// The gradient is the sum of the rows of `diff`.
  void StepAlongRowSum(Parameter& parameter, const MixedView& diff);
  /// The same for two parameters of one size.
  void StepAlongRowSums(Parameter& first, MatrixView first_diff, Parameter& second,
                        MatrixView second_diff);
  /// The product and the row sum, for the weights and the bias of one layer.
  void StepAffine(Parameter& weights, Parameter& bias, const MixedView& out_diff,
                  const MixedView& in);
  /// For a sparse parameter: the gradient of a row is the sum of the rows of `diff` with its id.
  void StepAlongRows(Parameter& parameter, const RowIds& ids, ConstMatrixView diff,
                     const RowSums& scratch);
  /// `store` writes the gradient, which is a sum over `rows` frames.
  void Step(Parameter& parameter, int rows, const std::function<void(MatrixView gradient)>& store);

 private:
  struct State {
    MatrixView gradient;  // in gradients_; empty if its rows are changed one by one
    CuMatrix velocity;    // empty without momentum
    CuMatrix squares;     // empty without Adam
    CuMatrix gram;        // these three are a semi-orthogonal matrix's
    CuVector gram_squares;
    MixedMatrix correction;
  };

  /// An update that waits for EndStep().
  struct Deferred {
    Parameter* parameter;
    int rows;                          // that its gradient is a sum over
    std::optional<AddMatMat> product;  // which gives the gradient, if that is not stored
  };

  /// Clipping needs all gradients before the first update, and a reduction takes its time.
  bool defers() const { return options_.clip_norm > 0 || reducer_ != nullptr; }
  bool Stores(const Parameter& parameter) const { return defers() || muon_.Has(parameter); }
  bool MayClipUnstored(const Parameter& parameter) const;
  bool ClipsUnstored(const Parameter& parameter, const FusedProduct<Update>& update) const;
  bool UsesAdam(const Parameter& parameter) const;
  void AllocateGradients(std::span<Parameter* const> parameters);
  void ClearStates();
  FusedProduct<Update> ProductUpdate(Parameter& parameter, const MixedView& out_diff,
                                     const MixedView& in);
  UpdateTarget Target(Parameter& parameter, int rows);
  Update UpdateOf(Parameter& parameter, int rows);
  VectorView NextSquares(int count);
  void SumSquaresOfProduct(const AddMatMat& product);
  void SumStoredSquares();
  void UpdateFromStored(Parameter& parameter, int rows);
  void UpdateDeferred(int rows);
  void UpdateOrthogonally(Parameter& parameter, ConstMatrixView direction);
  void LimitNorms(Parameter& parameter);

  Device& device_;
  OptimizerOptions options_;
  bool fuse_;
  Reducer* reducer_;
  BatchShare share_;  // of this step
  std::vector<Parameter*> parameters_;
  Orthogonalizer muon_;
  CuArray<RatePlan> plan_;
  CuArray<StepScalars> scalars_;
  CuVector gradients_;          // all of them, end to end, with zeros in between
  VectorView small_gradients_;  // at its end; the ranks reduce them as one
  CuVector squares_;            // for clipping: sums that add up to the gradients' squared norm
  int squares_used_ = 0;        // in this step
  std::map<const Parameter*, State> states_;
  std::vector<Deferred> deferred_;
};

}  // namespace doppio

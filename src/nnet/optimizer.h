// Turns gradients into changes of parameters.
#pragma once

#include <functional>
#include <map>
#include <span>

#include "base/command-line.h"
#include "cumatrix/cu-matrix.h"
#include "cumatrix/ops/fused-product.h"
#include "cumatrix/ops/table-rows.h"
#include "cumatrix/ops/update.h"
#include "nnet/parameter.h"

namespace doppio {

struct SgdOptions {
  float learn_rate = 0.008F;
  float momentum = 0;
  float l1_penalty = 0;
  float l2_penalty = 0;

  void Register(CommandLine& command_line);
  void Check() const;
};

/// Kaldi's SGD. A component says what a gradient is made of; whether it is stored or folded into
/// the update is decided here. A parameter that is not trainable costs nothing.
class Optimizer {
 public:
  /// The parameters must be on the device. `fuse` must be the pass's: a fused one may write only
  /// the rounded copy of a derivative, and the unfused update of a bias reads its floats.
  Optimizer(Device& device, std::span<Parameter* const> parameters, const SgdOptions& options,
            bool fuse);

  /// Sets the rate and forgets the momentum, as Kaldi does between iterations.
  void Restart(float learn_rate);

  /// The gradient is out_diff^T * in.
  void StepAlongProduct(Parameter& parameter, const MixedView& out_diff, const MixedView& in);
  /// The gradient is the sum of the rows of `diff`.
  void StepAlongRowSum(Parameter& parameter, const MixedView& diff);
  /// Both of those, for the weights and the bias of one layer.
  void StepAffine(Parameter& weights, Parameter& bias, const MixedView& out_diff,
                  const MixedView& in);
  /// For a sparse parameter: the gradient of a row is the sum of the rows of `diff` with its id.
  void StepAlongRows(Parameter& parameter, const RowIds& ids, ConstMatrixView diff,
                     const RowSums& scratch);
  /// `store` writes the gradient, which is a sum over `rows` frames.
  void Step(Parameter& parameter, int rows, const std::function<void(MatrixView gradient)>& store);

 private:
  struct State {
    CuMatrix gradient;  // empty for a sparse parameter
    CuMatrix velocity;  // empty without momentum
  };

  FusedProduct<Update> ProductUpdate(Parameter& parameter, const MixedView& out_diff,
                                     const MixedView& in);
  UpdateTarget Target(Parameter& parameter, int rows);
  void LimitNorms(Parameter& parameter);

  Device& device_;
  SgdOptions options_;
  bool fuse_;
  CuVector rates_;  // the learning rate, and a 1 for parameters that have their own
  std::map<const Parameter*, State> states_;
};

}  // namespace doppio

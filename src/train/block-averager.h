// Blockwise model-update filtering (BMUF; Chen and Huo, 2016), with Nesterov's momentum.
#pragma once

#include <vector>

#include "cumatrix/cu-matrix.h"
#include "cumatrix/reducer.h"
#include "io/state-exchange.h"
#include "nnet/parameter.h"

namespace doppio {

/// All ranks start a block from one model, and train on their own. With G as the mean of their
/// changes, and a momentum m, which is 0 for plain averaging:
///
///   velocity = m * velocity + G
///   start    = start + G + m * velocity
///
/// The model proper is start - m * velocity; the rest looks ahead.
class BlockAverager {
 public:
  /// The parameters must be on the device. They, the device and the reducer must outlive this.
  BlockAverager(Device& device, Reducer& reducer, std::vector<Parameter*> parameters, int ranks,
                float momentum);

  /// Starts an iteration from the model as it is, without velocity, unless one was restored.
  void Begin();
  /// Ends a block. A rank that has run out of data counts with no change.
  void Merge();
  /// Leaves the model proper in the parameters.
  void End();

  void Exchange(const StateExchange& state);

 private:
  /// One parameter that learns, with its parts of the three arrays.
  struct Part {
    Parameter* parameter;
    MatrixView start;
    MatrixView velocity;
    MatrixView change;
  };

  void StartFromParameters();
  void Step(float momentum, float ahead);

  Device& device_;
  Reducer& reducer_;
  int ranks_;
  float momentum_;
  bool has_begun_ = false;
  CuVector start_;
  CuVector velocity_;
  CuVector change_;
  std::vector<Part> parts_;
};

}  // namespace doppio

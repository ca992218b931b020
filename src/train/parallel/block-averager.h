// Blockwise model-update filtering (BMUF; Chen and Huo, 2016), with Nesterov's momentum.
#pragma once

#include <vector>

#include "cumatrix/cu-matrix.h"
#include "cumatrix/runtime/reducer.h"
#include "io/state-exchange.h"
#include "optimizer/parameter.h"
#include "train/parallel/parallel-options.h"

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
                const ParallelOptions& options);

  /// A rank's steps until the next Merge(). It is the same on all ranks.
  int block_steps() const;

  /// Starts an iteration from the model as it is, without velocity, unless one was restored.
  void Begin();
  /// Ends a block. A rank that has run out of data counts with no change.
  void Merge();
  /// Leaves the model proper in the parameters.
  void End();

  void Exchange(const StateExchange& state);

 private:
  /// One parameter that changes, with its parts of the three arrays.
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
  int fixed_block_;            // 0 if the blocks suit the data
  int64_t steps_ = 0;          // of the blocks so far in this iteration
  int64_t longest_steps_ = 0;  // the most that an iteration has had
  bool has_begun_ = false;
  CuVector start_;
  CuVector velocity_;
  CuVector change_;
  std::vector<Part> parts_;
};

}  // namespace doppio

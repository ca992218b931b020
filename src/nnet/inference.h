// Public header. Running a trained model over utterances.
#pragma once

#include <memory>
#include <string>

#include "base/command-line.h"
#include "cumatrix/device.h"
#include "matrix/matrix.h"
#include "nnet/nnet.h"

namespace doppio {

struct InferenceOptions {
  std::string feature_transform;  // an rxfilename
  bool no_softmax = false;
  bool apply_log = false;
  std::string class_frame_counts;  // an rxfilename
  float prior_scale = 1;
  float prior_floor = 1e-10F;
  bool fuse = true;

  void Register(CommandLine& command_line);
};

/// The feature transform, the model, and then the logarithm and the priors if they are asked for.
class Inference {
 public:
  /// The device must outlive this.
  Inference(Device& device, Nnet nnet, const InferenceOptions& options = {});
  ~Inference();

  /// One row of output for each frame. Throws if the input is of the wrong width, or if it or
  /// the output holds NaN or infinity.
  Matrix Run(ConstMatrixView features);

 private:
  class Pipeline;
  std::unique_ptr<Pipeline> pipeline_;
};

}  // namespace doppio

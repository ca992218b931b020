// A model in Kaldi's nnet3 format, as its file has it.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "matrix/matrix.h"

namespace doppio {

struct Nnet3Component {
  /// What doppio makes of its type.
  enum class Kind {
    kAffine,
    kFixedAffine,
    kFixedBias,
    kFixedScale,
    kBatchNorm,
    kRelu,
    kLogSoftmax,
    kIdentity,
    kMask
  };

  Kind kind;
  // The fields that matter to doppio. A type has only some of them.
  int dim = 0;
  int block_dim = 0;
  std::vector<int> time_offsets;
  Matrix weights;
  Vector bias;
  Vector scales;
  float learning_rate_factor = 1;
  float orthonormal_constraint = 0;
  Vector mean;
  Vector variance;
  float count = 0;
  float epsilon = 0;
  float target_rms = 1;
  bool is_in_test_mode = false;
};

/// A line such as `component-node name=a component=a input=Append(b, c)`.
struct Nnet3Node {
  std::string kind;
  std::map<std::string, std::string, std::less<>> fields;

  /// Throws if it is missing.
  const std::string& Field(std::string_view name) const;
};

struct Nnet3File {
  std::vector<Nnet3Node> nodes;
  std::map<std::string, Nnet3Component, std::less<>> components;
  bool is_chain = false;  // by its TransitionModel, if it has one
  Vector priors;
};

/// A .mdl or a .raw file, text or binary. A component of a type that doppio lacks is an error.
Nnet3File ReadNnet3File(std::string_view rxfilename);

}  // namespace doppio

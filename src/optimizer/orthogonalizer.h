#pragma once

#include <array>
#include <functional>
#include <map>
#include <span>
#include <vector>

#include "cumatrix/cu-matrix.h"
#include "optimizer/parameter.h"

namespace doppio {

/// Muon's part of a step: it replaces each matrix's direction by a nearly orthogonal one. Then
/// every direction in a layer learns at one pace, much as under Kaldi's natural gradient, and no
/// step can be longer than the rate allows.
class Orthogonalizer {
 public:
  Orthogonalizer(Device& device, std::span<Parameter* const> matrices);

  bool empty() const { return stacks_.empty(); }
  bool Has(const Parameter& parameter) const { return directions_.contains(&parameter); }
  /// To write before Run().
  MatrixView DirectionOf(const Parameter& parameter) const { return directions_.at(&parameter); }

  /// Hands each result to `take`. Matrices of different shapes run beside each other.
  void Run(const std::function<void(Parameter&, ConstMatrixView)>& take);

 private:
  /// Of one shape.
  struct Stack {
    std::vector<Parameter*> parameters;
    std::array<CuMatrix, 2> x;  // iterations go to and fro
    CuMatrix gram;              // these three are square, at the matrices' smaller side
    CuMatrix gram_squared;
    CuMatrix z;
  };

  void Iterate(Stack& stack, int iteration);

  Device& device_;
  std::vector<Stack> stacks_;
  std::map<const Parameter*, MatrixView> directions_;
};

}  // namespace doppio

#include "optimizer/orthogonalizer.h"

#include <algorithm>
#include <utility>

#include "cumatrix/ops/newton-schulz.h"

namespace doppio {
namespace {

constexpr int kIterations = 5;

}  // namespace

Orthogonalizer::Orthogonalizer(Device& device, std::span<Parameter* const> matrices)
    : device_(device) {
  std::map<std::pair<int, int>, std::vector<Parameter*>> by_shape;
  for (Parameter* matrix : matrices) by_shape[{matrix->rows(), matrix->cols()}].push_back(matrix);
  for (const auto& [shape, parameters] : by_shape) {
    const auto [rows, cols] = shape;
    const int count = static_cast<int>(parameters.size());
    const int side = std::min(rows, cols);
    const auto squares = [&] { return CuMatrix(device, count * side, side); };
    stacks_.push_back({parameters,
                       {CuMatrix(device, count * rows, cols), CuMatrix(device, count * rows, cols)},
                       squares(),
                       squares(),
                       squares()});
    for (int i = 0; i < count; ++i)
      directions_[parameters[i]] = stacks_.back().x[0].view().RowRange(i * rows, rows);
  }
}

void Orthogonalizer::Run(const std::function<void(Parameter&, ConstMatrixView)>& take) {
  for (Stack& stack : stacks_) {
    device_.Beside([&] {
      for (int iteration = 0; iteration < kIterations; ++iteration) Iterate(stack, iteration);
      const ConstMatrixView results = stack.x[kIterations % 2];
      for (int row = 0; Parameter* parameter : stack.parameters) {
        take(*parameter, results.RowRange(row, parameter->rows()));
        row += parameter->rows();
      }
    });
  }
}

// A tall matrix is treated as its transpose.
void Orthogonalizer::Iterate(Stack& stack, int iteration) {
  const int count = static_cast<int>(stack.parameters.size());
  const ConstMatrixView x = stack.x[iteration % 2];
  const ConstMatrixView z = stack.z;
  const bool is_tall = x.rows() / count > x.cols();
  device_.Run(StackedProducts{count, x, is_tall, x, !is_tall, stack.gram});
  device_.Run(
      StackedProducts{.count = count, .a = stack.gram, .b = stack.gram, .c = stack.gram_squared});
  device_.Run(NewtonSchulzFactor{stack.gram, stack.gram_squared, stack.z, iteration == 0});
  device_.Run(StackedProducts{
      .count = count, .a = is_tall ? x : z, .b = is_tall ? z : x, .c = stack.x[1 - iteration % 2]});
}

}  // namespace doppio

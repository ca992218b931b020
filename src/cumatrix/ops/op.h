// Public header. What the declarations of ops share.
//
// Most ops give their arithmetic once, in one of three shapes, and each back end has a loop for
// each shape (cpu/loops.h, cuda/loops.cuh):
//   Element(r, c)                  every element on its own;
//   Row(team, r)                   every row, by a team that offers ForEach, Sum, ArgMax and Once,
//                                  each of which ends before the next begins;
//   Term(r, c) and Finish(c, sum)  the sum of every column.
// Ops on the tall matrices of TDNNs have a fourth shape, which row-blocks.h describes.
// Of a public op, the name and the fields are promised; those functions and their helpers are not.
// Sums run in a fixed order, so results repeat bit for bit.
#pragma once

#include <string_view>

#include "base/error.h"
#include "cumatrix/mixed-view.h"
#include "matrix/matrix-view.h"
#include "profile/profile.h"

namespace doppio {

class CudaStream;

/// What a team's ArgMax returns. Of equal values, the first wins.
struct Maximum {
  float value;
  int index;
};

/// The shape for an op that has one element to do.
inline const ConstMatrixView kOneElement{nullptr, 1, 1, 1};

/// Throws unless the two arguments of an op have one shape.
template <typename A, typename B>
void RequireSameShape(std::string_view a_name, const A& a, std::string_view b_name, const B& b) {
  Require(a.rows() == b.rows() && a.cols() == b.cols(), "{} is {} x {} but {} is {} x {}", a_name,
          a.rows(), a.cols(), b_name, b.rows(), b.cols());
}

/// Throws unless a vector has an entry for each column of a matrix.
inline void RequireOnePerColumn(std::string_view name, size_t size, std::string_view matrix_name,
                                ConstMatrixView matrix) {
  Require(size == static_cast<size_t>(matrix.cols()), "{} has {} entries but {} has {} columns",
          name, size, matrix_name, matrix.cols());
}

/// Throws unless a vector has an entry for each row of a matrix.
inline void RequireOnePerRow(std::string_view name, size_t size, std::string_view matrix_name,
                             ConstMatrixView matrix) {
  Require(size == static_cast<size_t>(matrix.rows()), "{} has {} entries but {} has {} rows", name,
          size, matrix_name, matrix.rows());
}

/// alpha * x + beta * y. As in BLAS, a beta of 0 ignores y even if it is NaN.
DOPPIO_HOST_DEVICE inline float Blend(float alpha, float x, float beta, float y) {
  return alpha * x + (beta == 0 ? 0 : beta * y);
}

}  // namespace doppio

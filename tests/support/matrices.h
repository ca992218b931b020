// Making and comparing host matrices in tests.
#pragma once

#include <gmock/gmock.h>

#include <initializer_list>
#include <ostream>
#include <span>
#include <string>

#include "base/error.h"
#include "matrix/matrix.h"

namespace doppio {

Matrix MakeMatrix(std::initializer_list<std::initializer_list<float>> rows);

/// Normally distributed values; the same seed gives the same matrix.
Matrix RandomMatrix(int rows, int cols, int seed, float stddev = 1);

/// The Euclidean distance between two arrays of one size.
double Distance(std::span<const float> a, std::span<const float> b);

/// |actual - expected| / |expected| in the Frobenius norm; infinite if the shapes differ.
double RelativeError(const Matrix& actual, const Matrix& expected);

/// Matches a matrix of the same shape whose elements are each within `tolerance`.
testing::Matcher<const Matrix&> MatrixNear(Matrix expected, float tolerance);

/// Matches a function that throws an Error whose message has all the `parts`.
template <typename... Parts>
auto FailsWith(const Parts&... parts) {
  return testing::ThrowsMessage<Error>(testing::AllOf(testing::HasSubstr(parts)...));
}

void PrintTo(const Matrix& matrix, std::ostream* out);

}  // namespace doppio

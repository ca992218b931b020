#include "support/matrices.h"

#include <cmath>
#include <limits>
#include <random>

namespace doppio {
namespace {

MATCHER_P2(IsNear, expected, tolerance, "is near " + testing::PrintToString(expected)) {
  if (arg.rows() != expected.rows() || arg.cols() != expected.cols()) return false;
  for (int r = 0; r < arg.rows(); ++r) {
    for (int c = 0; c < arg.cols(); ++c) {
      if (std::abs(arg(r, c) - expected(r, c)) <= tolerance) continue;
      *result_listener << fmt::format("({}, {}) is {}, not {}", r, c, arg(r, c), expected(r, c));
      return false;
    }
  }
  return true;
}

}  // namespace

Matrix MakeMatrix(std::initializer_list<std::initializer_list<float>> rows) {
  Vector values;
  for (const auto& row : rows) values.insert(values.end(), row);
  const int cols = rows.size() == 0 ? 0 : static_cast<int>(rows.begin()->size());
  Require(values.size() == rows.size() * cols, "the rows differ in length");
  return {static_cast<int>(rows.size()), cols, values};
}

Matrix RandomMatrix(int rows, int cols, int seed, float stddev) {
  std::mt19937 engine(seed);
  std::normal_distribution<float> normal(0, stddev);
  Matrix matrix(rows, cols);
  for (float& value : matrix.values()) value = normal(engine);
  return matrix;
}

double Distance(std::span<const float> a, std::span<const float> b) {
  Require(a.size() == b.size(), "can't compare {} values with {}", a.size(), b.size());
  double sum = 0;
  for (size_t i = 0; i < a.size(); ++i) sum += std::pow(double{a[i]} - b[i], 2);
  return std::sqrt(sum);
}

double RelativeError(const Matrix& actual, const Matrix& expected) {
  if (actual.rows() != expected.rows() || actual.cols() != expected.cols()) {
    return std::numeric_limits<double>::infinity();
  }
  const double distance = Distance(actual.values(), expected.values());
  if (distance == 0) return 0;
  return distance / Distance(expected.values(), Vector(expected.values().size()));
}

testing::Matcher<const Matrix&> MatrixNear(Matrix expected, float tolerance) {
  return IsNear(std::move(expected), tolerance);
}

void PrintTo(const Matrix& matrix, std::ostream* out) {
  constexpr int kShown = 6;
  *out << matrix.rows() << " x " << matrix.cols() << " [";
  for (int r = 0; r < std::min(matrix.rows(), kShown); ++r) {
    for (int c = 0; c < std::min(matrix.cols(), kShown); ++c) *out << " " << matrix(r, c);
    *out << ";";
  }
  *out << " ]";
}

}  // namespace doppio

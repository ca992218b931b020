#include "io/range.h"

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"

namespace doppio {
namespace {

constexpr int kRowSlack = 3;

struct Interval {
  int first;
  int count;
};

// Parses "first:last" or ":" against `size` rows, columns or elements.
Interval ParseInterval(std::string_view text, int size, int slack, std::string_view unit) {
  if (text == ":") return {0, size};
  const size_t colon = text.find(':');
  if (colon == std::string_view::npos) {
    Fail("expected a range of {} as 'first:last' or ':' but found {}", unit, Quoted(text));
  }
  const int first = ParseNumber<int>(text.substr(0, colon));
  const int last = ParseNumber<int>(text.substr(colon + 1));
  Require(first >= 0 && first <= last && first < size && last - slack < size,
          "the range {} does not fit {} {}; it counts from 0 and includes both ends", text, size,
          unit);
  if (last >= size) Warn("the range {} is cut to the {} {} that there are", text, size, unit);
  return {first, std::min(last, size - 1) - first + 1};
}

template <typename Real>
BasicMatrix<Real> SelectBlock(BasicMatrixView<const Real> matrix, std::string_view range) {
  const size_t comma = range.find(',');
  const std::string_view col_range =
      comma == std::string_view::npos ? ":" : range.substr(comma + 1);
  const Interval rows = ParseInterval(range.substr(0, comma), matrix.rows(), kRowSlack, "rows");
  const Interval cols = ParseInterval(col_range, matrix.cols(), 0, "columns");
  return BasicMatrix<Real>(
      matrix.RowRange(rows.first, rows.count).ColRange(cols.first, cols.count));
}

}  // namespace

Matrix SelectRange(const Matrix& matrix, std::string_view range) {
  return SelectBlock(matrix.view(), range);
}

DoubleMatrix SelectRange(const DoubleMatrix& matrix, std::string_view range) {
  return SelectBlock(matrix.view(), range);
}

Vector SelectRange(const Vector& vector, std::string_view range) {
  const auto [first, count] =
      ParseInterval(range, static_cast<int>(vector.size()), kRowSlack, "elements");
  return {vector.begin() + first, vector.begin() + first + count};
}

}  // namespace doppio

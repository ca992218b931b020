// Public header. The ranges that may follow a location, as in `feats.ark:17[0:99,0:12]`.
#pragma once

#include <string_view>

#include "matrix/matrix.h"

namespace doppio {

/// `range` is "first:last" or ":" for the rows, and after a comma the same for the columns. It
/// counts from 0 and includes both ends. Rows computed from a segment's times often run a little
/// over, so the last may be up to three past the matrix's, with a warning.
Matrix SelectRange(const Matrix& matrix, std::string_view range);
DoubleMatrix SelectRange(const DoubleMatrix& matrix, std::string_view range);

/// Elements are selected as a matrix's rows are.
Vector SelectRange(const Vector& vector, std::string_view range);

}  // namespace doppio

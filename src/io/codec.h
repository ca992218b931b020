// Public header. How each type of value stands in a table, or alone in a file.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/input.h"
#include "io/output.h"
#include "matrix/matrix.h"
#include "matrix/posterior.h"

namespace doppio {

/// Defined for Matrix, DoubleMatrix, Vector, Posterior, std::vector<int> (an alignment), int,
/// float, std::string (one token) and std::vector<std::string> (a line of tokens). Other layers
/// specialise it for their own types.
template <typename T>
struct Codec {
  static T Read(Input& input);
  static void Write(Output& output, const T& value, bool binary);
};

/// Reads one object from a file or pipe. A matrix or vector may have a range: `a.ark:17[0:9]`.
template <typename T>
T ReadObject(std::string_view rxfilename);

template <typename T>
void WriteObject(std::string_view wxfilename, const T& value, bool binary);

}  // namespace doppio

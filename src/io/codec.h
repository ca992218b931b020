// Public header. How each type of value stands in a table, or alone in a file.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "io/input.h"
#include "io/output.h"
#include "io/range.h"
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

// Internal. Files and tables work the same for every type of value. That code is compiled once, and
// handles values without knowing their type; templates put the type back.
namespace untyped {

using Value = std::shared_ptr<void>;
/// Reads one value, and selects a range of it unless `range` is empty.
using Decoder = Value (*)(Input& input, std::string_view range);
using Encoder = void (*)(Output& output, const void* value, bool binary);

template <typename T>
Value Decode(Input& input, std::string_view range) {
  auto value = std::make_shared<T>(Codec<T>::Read(input));
  if (range.empty()) return value;
  if constexpr (requires { *value = SelectRange(*value, range); }) {
    *value = SelectRange(*value, range);
    return value;
  } else {
    Fail("only matrices and vectors can have a range, such as [{}]", range);
  }
}

template <typename T>
void Encode(Output& output, const void* value, bool binary) {
  Codec<T>::Write(output, *static_cast<const T*>(value), binary);
}

/// Moves out of a value that Decode<T> made.
template <typename T>
T Unwrap(const Value& value) {
  return std::move(*static_cast<T*>(value.get()));
}

Value ReadObject(std::string_view location, Decoder decode, const InputOptions& options = {});

}  // namespace untyped

/// Reads one object from a file or pipe. A matrix or vector may have a range: `a.ark:17[0:9]`.
template <typename T>
T ReadObject(std::string_view rxfilename) {
  return untyped::Unwrap<T>(untyped::ReadObject(rxfilename, untyped::Decode<T>));
}

template <typename T>
void WriteObject(std::string_view wxfilename, const T& value, bool binary) {
  Output output(wxfilename);
  Codec<T>::Write(output, value, binary);
  output.Close();
}

}  // namespace doppio

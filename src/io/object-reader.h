// Public header.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/input.h"
#include "matrix/matrix.h"

namespace doppio {

/// Reads the parts of one Kaldi object, in text or binary. Errors say what was expected and
/// found; the caller adds the file and the key.
class ObjectReader {
 public:
  /// Consumes the binary marker "\0B" if it is there.
  explicit ObjectReader(Input& input);

  bool binary() const;

  /// The first byte of the next part, after any white space in text, or Input::kEnd.
  int Peek();

  std::string ReadToken();
  void ExpectToken(std::string_view expected);
  int ReadInt();
  float ReadFloat();
  bool ReadBool();
  /// The packed form that models use, not a table's alignment.
  std::vector<int> ReadIntVector();
  /// Takes floats or doubles.
  Vector ReadVector();
  /// Both take floats, doubles and the three compressed forms.
  Matrix ReadMatrix();
  DoubleMatrix ReadDoubleMatrix();
};

}  // namespace doppio

// Public header.
#pragma once

#include <bit>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "io/input.h"
#include "matrix/matrix.h"

namespace doppio {

static_assert(std::endian::native == std::endian::little, "binary objects are read as they stand");

/// Reads the parts of one Kaldi object, in text or binary. Errors say what was expected and
/// found; the caller adds the file and the key.
class ObjectReader {
 public:
  /// A binary int or float is a cell: a byte that holds the number's size, and then the number.
  static constexpr size_t kCellBytes = 5;

  /// Consumes the binary marker "\0B" if it is there.
  explicit ObjectReader(Input& input);

  bool binary() const { return binary_; }
  Input& input() const { return input_; }

  /// The first byte of the next part, after any white space in text, or Input::kEnd.
  int Peek();

  std::string ReadToken();
  void ExpectToken(std::string_view expected);
  int ReadInt() { return AtCell() ? TakeCell<int>() : ReadOtherInt(); }
  float ReadFloat() { return AtCell() ? TakeCell<float>() : ReadOtherFloat(); }
  bool ReadBool();
  /// The packed form that models use, not a table's alignment.
  std::vector<int> ReadIntVector();
  /// Takes floats or doubles.
  Vector ReadVector();
  /// Both take floats, doubles and the three compressed forms.
  Matrix ReadMatrix();
  DoubleMatrix ReadDoubleMatrix();

  /// An int that counts `what`, and so can't be negative.
  int ReadCount(std::string_view what);

 private:
  // Posteriors are millions of cells, so this case is inline.
  bool AtCell() {
    if (!binary_) return false;
    const std::string_view ahead = input_.Lookahead(kCellBytes);
    return ahead.size() >= kCellBytes && ahead.front() == sizeof(int);
  }
  template <typename Number>
  Number TakeCell() {
    Number value;
    std::memcpy(&value, input_.Lookahead(kCellBytes).data() + 1, sizeof(value));
    input_.Skip(kCellBytes);
    return value;
  }
  int ReadOtherInt();
  float ReadOtherFloat();

  Input& input_;
  bool binary_ = false;
};

/// The number of elements in a matrix whose header gives this shape. Throws if a side is negative
/// or there would be more than 2^31 - 1.
size_t CheckedMatrixSize(int rows, int cols);

}  // namespace doppio

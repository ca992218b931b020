// Public header.
#pragma once

#include <span>
#include <string_view>

#include "io/output.h"
#include "matrix/matrix.h"

namespace doppio {

/// Writes the parts of one Kaldi object, with the bytes that Kaldi writes.
class ObjectWriter {
 public:
  /// Writes the marker "\0B" if `binary`.
  ObjectWriter(Output& output, bool binary);

  bool binary() const { return binary_; }

  void WriteToken(std::string_view token);
  /// Writes a newline in text, and nothing in binary.
  void EndLine();
  void WriteInt(int value);
  void WriteFloat(float value);
  void WriteBool(bool value);
  /// The packed form that models use, not a table's alignment.
  void WriteIntVector(std::span<const int> values);
  void WriteVector(ConstVectorView vector);
  void WriteMatrix(ConstMatrixView matrix);
  void WriteDoubleMatrix(BasicMatrixView<const double> matrix);

  /// Bare bytes in binary, as they stand in memory.
  template <typename T>
  void WriteBare(std::span<const T> values) {
    output_.Write({reinterpret_cast<const char*>(values.data()), values.size_bytes()});
  }

 private:
  template <typename Number>
  void WriteNumber(Number value);
  template <typename Number>
  void WriteNumbers(std::span<const Number> values);
  template <typename Real>
  void WriteAnyMatrix(std::string_view token, BasicMatrixView<const Real> matrix);

  Output& output_;
  bool binary_;
};

/// Throws unless `word` can be read back as one key or token; `what` names it in the message.
void CheckWord(std::string_view word, std::string_view what);

}  // namespace doppio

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

  bool binary() const;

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
};

}  // namespace doppio

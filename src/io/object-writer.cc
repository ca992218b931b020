#include "io/object-writer.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include "base/error.h"
#include "base/text.h"

namespace doppio {

ObjectWriter::ObjectWriter(Output& output, bool binary) : output_(output), binary_(binary) {
  if (binary_) output_.Write({"\0B", 2});
}

template <typename Number>
void ObjectWriter::WriteNumber(Number value) {
  constexpr int kDigits = 7;  // Kaldi's "%.7g"
  std::array<char, 32> bytes;
  char* end = bytes.data();
  if (binary_) {
    *end++ = sizeof(value);
    std::memcpy(end, &value, sizeof(value));
    end += sizeof(value);
  } else {
    char* const limit = &bytes.back();
    if constexpr (std::is_integral_v<Number>) {
      end = std::to_chars(end, limit, value).ptr;
    } else {
      end = std::to_chars(end, limit, value, std::chars_format::general, kDigits).ptr;
    }
    *end++ = ' ';
  }
  output_.Write({bytes.data(), end});
}

template <typename Number>
void ObjectWriter::WriteNumbers(std::span<const Number> values) {
  if (binary_) return WriteBare(values);
  for (const Number value : values) WriteNumber(value);
}

template <typename Real>
void ObjectWriter::WriteAnyMatrix(std::string_view token, BasicMatrixView<const Real> matrix) {
  if (matrix.empty()) matrix = {};  // Kaldi takes no empty shape but 0 x 0
  if (binary_) {
    WriteToken(token);
    WriteInt(matrix.rows());
    WriteInt(matrix.cols());
    // In one piece, a large matrix bypasses the output's buffer.
    if (matrix.stride() == matrix.cols())
      return WriteBare(std::span(matrix.data(), static_cast<size_t>(matrix.size())));
  } else {
    output_.Write(matrix.empty() ? " [ " : " [");
  }
  for (int r = 0; r < matrix.rows(); ++r) {
    if (!binary_) output_.Write("\n  ");
    WriteNumbers(matrix.Row(r));
  }
  if (!binary_) output_.Write("]\n");
}

void ObjectWriter::WriteToken(std::string_view token) {
  CheckWord(token, "token");
  output_.Write(token);
  output_.Write(" ");
}

void ObjectWriter::EndLine() {
  if (!binary_) output_.Write("\n");
}

void ObjectWriter::WriteInt(int value) { WriteNumber(value); }

void ObjectWriter::WriteFloat(float value) { WriteNumber(value); }

void ObjectWriter::WriteBool(bool value) {
  output_.Write(value ? "T" : "F");
  if (!binary_) output_.Write(" ");
}

void ObjectWriter::WriteIntVector(std::span<const int> values) {
  if (binary_) {
    WriteInt(static_cast<int>(values.size()));
  } else {
    output_.Write("[ ");
  }
  WriteNumbers(values);
  if (!binary_) output_.Write("]\n");
}

void ObjectWriter::WriteVector(ConstVectorView vector) {
  if (binary_) {
    WriteToken("FV");
    WriteInt(static_cast<int>(vector.size()));
  } else {
    output_.Write(" [ ");
  }
  WriteNumbers(vector);
  if (!binary_) output_.Write("]\n");
}

void ObjectWriter::WriteMatrix(ConstMatrixView matrix) { WriteAnyMatrix("FM", matrix); }

void ObjectWriter::WriteDoubleMatrix(BasicMatrixView<const double> matrix) {
  WriteAnyMatrix("DM", matrix);
}

void CheckWord(std::string_view word, std::string_view what) {
  if (word.empty() || std::ranges::any_of(word, [](unsigned char c) { return c <= ' '; })) {
    Fail("{} can't be a {}: it is empty, or has white space or control characters", Quoted(word),
         what);
  }
}

}  // namespace doppio

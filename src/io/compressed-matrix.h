// Public header. Kaldi's lossy forms of a matrix, with one or two bytes for each element.
#pragma once

#include <cstdint>
#include <vector>

#include "io/codec.h"
#include "matrix/matrix.h"

namespace doppio {

class ObjectReader;
class ObjectWriter;

/// The values are those of --compression-method.
enum class CompressionMethod {
  kAutomatic = 1,     // kSpeechFeature for more than 8 rows, else kTwoByte
  kSpeechFeature,     // a byte, on a scale that follows its column's quartiles
  kTwoByte,           // two bytes, from the matrix's least element to its greatest
  kTwoByteInteger,    // two bytes, from -32768 to 32767
  kOneByte,           // a byte, from the least element to the greatest
  kOneByteInteger,    // a byte, from 0 to 255
  kOneByteZeroToOne,  // a byte, from 0 to 1
};

/// Throws unless `number` is from 1 to 7.
CompressionMethod ToCompressionMethod(int number);

class CompressedMatrix {
 public:
  CompressedMatrix() = default;
  /// Gives the bytes that Kaldi gives. Throws if an element is NaN or infinite.
  explicit CompressedMatrix(ConstMatrixView matrix,
                            CompressionMethod method = CompressionMethod::kAutomatic);

  int rows() const { return header_.rows; }
  int cols() const { return header_.cols; }

  Matrix Decompress() const;

  /// Any other form of matrix is compressed on the way in.
  static CompressedMatrix Read(ObjectReader& reader);
  /// Text has no compressed form, and gets the decompressed values.
  void Write(ObjectWriter& writer) const;

 private:
  enum class Format { kQuartiles, kTwoByte, kOneByte };  // CM, CM2 and CM3

  /// As it stands in a file.
  struct Header {
    float min = 0;
    float range = 0;
    int32_t rows = 0;
    int32_t cols = 0;
  };

  Format format_ = Format::kTwoByte;
  Header header_;
  std::vector<uint16_t> words_;  // kQuartiles: four for each column; kTwoByte: elements by rows
  std::vector<uint8_t> bytes_;   // kQuartiles: elements by columns; kOneByte: elements by rows
};

template <>
struct Codec<CompressedMatrix> {
  static CompressedMatrix Read(Input& input);
  static void Write(Output& output, const CompressedMatrix& value, bool binary);
};

}  // namespace doppio

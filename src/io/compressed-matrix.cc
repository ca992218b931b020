// Where an expression here mixes floats and doubles, it rounds as Kaldi's programs do, so that
// both the bytes and the decoded values agree with theirs to the last bit.
#include "io/compressed-matrix.h"

#include <array>
#include <limits>
#include <string_view>

#include "base/error.h"
#include "base/text.h"
#include "io/object-reader.h"
#include "io/object-writer.h"

namespace doppio {
namespace {

constexpr std::array<std::string_view, 3> kTokens = {"CM", "CM2", "CM3"};  // by Format

// Spreads all the values of an unsigned type evenly over [min, min + range].
struct LinearScale {
  float min;
  float range;

  template <typename Code>
  Code Encode(float value) const {
    constexpr float kTop = std::numeric_limits<Code>::max();
    return static_cast<Code>(kTop * std::clamp((value - min) / range, 0.0f, 1.0f) + 0.499);
  }

  template <typename Code>
  std::vector<Code> Encode(ConstMatrixView matrix) const {
    std::vector<Code> codes;
    codes.reserve(matrix.size());
    for (int r = 0; r < matrix.rows(); ++r) {
      for (const float value : matrix.Row(r)) codes.push_back(Encode<Code>(value));
    }
    return codes;
  }

  template <typename Code>
  void Decode(const std::vector<Code>& codes, VectorView values) const {
    const auto step = static_cast<float>(range * (1.0 / std::numeric_limits<Code>::max()));
    for (size_t i = 0; i < codes.size(); ++i) values[i] = min + codes[i] * step;
  }
};

// A column's minimum, lower quartile, upper quartile and maximum are its four marks.
constexpr int kMarks = 4;

// Gives the bytes 0, 64, 192 and 255 to a column's marks, and is linear between them.
class QuartileScale {
 public:
  QuartileScale(LinearScale scale, const uint16_t* codes) {
    for (int i = 0; i < kMarks; ++i) {
      marks_[i] = scale.min + scale.range * (1.0f / 65535) * codes[i];
    }
  }

  uint8_t Encode(float value) const {
    const int piece = value < marks_[1] ? 0 : value < marks_[2] ? 1 : 2;
    const int steps = kBytes[piece + 1] - kBytes[piece];
    const float share = (value - marks_[piece]) / (marks_[piece + 1] - marks_[piece]);
    // Marks may be equal as floats; any byte of the piece then gives the same value.
    if (!std::isfinite(share)) return kBytes[piece];
    return kBytes[piece] + static_cast<int>(std::clamp<double>(share * steps + 0.5, 0, steps));
  }

  // The value of every byte.
  void Tabulate(std::array<float, 256>& table) const {
    table[0] = marks_[0];
    for (int piece = 0; piece + 1 < kMarks; ++piece) {
      const int steps = kBytes[piece + 1] - kBytes[piece];
      const float low = marks_[piece];
      const float width = marks_[piece + 1] - low;
      for (int i = 1; i <= steps; ++i) table[kBytes[piece] + i] = low + width * i * (1.0 / steps);
    }
  }

 private:
  static constexpr std::array<int, kMarks> kBytes = {0, 64, 192, 255};
  std::array<float, kMarks> marks_{};
};

LinearScale ChooseScale(ConstMatrixView matrix, CompressionMethod method) {
  if (method == CompressionMethod::kTwoByteInteger) return {-32768, 65535};
  if (method == CompressionMethod::kOneByteInteger) return {0, 255};
  if (method == CompressionMethod::kOneByteZeroToOne) return {0, 1};
  float min = matrix(0, 0);
  float max = min;
  for (int r = 0; r < matrix.rows(); ++r) {
    for (const float value : matrix.Row(r)) {
      min = std::min(min, value);
      max = std::max(max, value);
    }
  }
  if (max == min) max = static_cast<float>(min + (1.0 + std::abs(min)));
  Require(std::isfinite(max - min), "can't compress values from {} to {}: the range is too wide",
          min, max);
  return {min, max - min};
}

// Appends the codes of a column's marks, which rise strictly. Reorders the column.
void EncodeMarks(LinearScale scale, VectorView column, std::vector<uint16_t>& codes) {
  const int rows = static_cast<int>(column.size());
  const std::array ranks =
      rows > kMarks ? std::array{0, rows / 4, 3 * (rows / 4), rows - 1} : std::array{0, 1, 2, 3};
  int previous = -1;
  for (int i = 0; i < kMarks; ++i) {
    int code = 0;
    if (ranks[i] < rows) {
      const auto unplaced = column.begin() + (i == 0 ? 0 : ranks[i - 1] + 1);
      std::nth_element(unplaced, column.begin() + ranks[i], column.end());
      code = scale.Encode<uint16_t>(column[ranks[i]]);
    }
    previous = std::clamp(code, previous + 1, 65536 - kMarks + i);
    codes.push_back(previous);
  }
}

void EncodeColumns(LinearScale scale, ConstMatrixView matrix, std::vector<uint16_t>& marks,
                   std::vector<uint8_t>& bytes) {
  bytes.reserve(matrix.size());
  Vector column(matrix.rows());
  for (int c = 0; c < matrix.cols(); ++c) {
    for (int r = 0; r < matrix.rows(); ++r) column[r] = matrix(r, c);
    EncodeMarks(scale, column, marks);
    const QuartileScale quartiles(scale, &marks[size_t{kMarks} * c]);
    for (int r = 0; r < matrix.rows(); ++r) bytes.push_back(quartiles.Encode(matrix(r, c)));
  }
}

// Decodes as many groups of kWidth columns as fit from `first` on, and returns the next column.
// The bytes stand by columns and the values by rows: with a few columns at a time, the stores are
// neighbours and the tables stay in the first-level cache.
template <int kWidth>
int DecodeColumns(LinearScale scale, const uint16_t* marks, const uint8_t* bytes, int first,
                  MatrixView matrix) {
  const size_t rows = matrix.rows();
  std::array<std::array<float, 256>, kWidth> tables;
  for (; first + kWidth <= matrix.cols(); first += kWidth) {
    for (int c = 0; c < kWidth; ++c) {
      QuartileScale(scale, marks + size_t{kMarks} * (first + c)).Tabulate(tables[c]);
    }
    const uint8_t* group = bytes + first * rows;
    for (int r = 0; r < matrix.rows(); ++r) {
      for (int c = 0; c < kWidth; ++c) matrix(r, first + c) = tables[c][group[c * rows + r]];
    }
  }
  return first;
}

}  // namespace

CompressionMethod ToCompressionMethod(int number) {
  Require(number >= 1 && number <= 7, "expected a compression method from 1 to 7 but found {}",
          number);
  return static_cast<CompressionMethod>(number);
}

CompressedMatrix::CompressedMatrix(ConstMatrixView matrix, CompressionMethod method) {
  using enum CompressionMethod;
  if (matrix.empty()) return;
  if (const auto bad = FindNonFinite(matrix)) {
    Fail("can't compress the value {} in frame {}, column {}", matrix(bad->row, bad->col), bad->row,
         bad->col);
  }
  if (method == kAutomatic) method = matrix.rows() > 8 ? kSpeechFeature : kTwoByte;
  const LinearScale scale = ChooseScale(matrix, method);
  header_ = {.min = scale.min, .range = scale.range, .rows = matrix.rows(), .cols = matrix.cols()};
  if (method == kSpeechFeature) {
    format_ = Format::kQuartiles;
    EncodeColumns(scale, matrix, words_, bytes_);
  } else if (method == kTwoByte || method == kTwoByteInteger) {
    format_ = Format::kTwoByte;
    words_ = scale.Encode<uint16_t>(matrix);
  } else {
    format_ = Format::kOneByte;
    bytes_ = scale.Encode<uint8_t>(matrix);
  }
}

Matrix CompressedMatrix::Decompress() const {
  Matrix matrix(rows(), cols());
  const LinearScale scale{header_.min, header_.range};
  if (format_ == Format::kQuartiles) {
    const int rest = DecodeColumns<8>(scale, words_.data(), bytes_.data(), 0, matrix);
    DecodeColumns<1>(scale, words_.data(), bytes_.data(), rest, matrix);
  } else if (format_ == Format::kTwoByte) {
    scale.Decode(words_, matrix.values());
  } else {
    scale.Decode(bytes_, matrix.values());
  }
  return matrix;
}

CompressedMatrix CompressedMatrix::Read(ObjectReader& reader) {
  if (!reader.binary() || reader.Peek() != 'C') return CompressedMatrix(reader.ReadMatrix());
  const std::string token = reader.ReadToken();
  const auto* const known = std::ranges::find(kTokens, token);
  if (known == kTokens.end()) Fail("expected CM, CM2 or CM3 but found {}", Quoted(token));

  Input& input = reader.input();
  CompressedMatrix matrix;
  matrix.format_ = static_cast<Format>(known - kTokens.begin());
  input.Read(&matrix.header_, sizeof(Header));
  const size_t size = CheckedMatrixSize(matrix.rows(), matrix.cols());
  if (size == 0) {
    // Kaldi writes four zeros too many for an empty matrix.
    constexpr std::string_view kSurplus("\0\0\0\0", 4);
    if (input.Peek() == 0 && input.Lookahead(4).starts_with(kSurplus)) input.Skip(4);
    return {};
  }
  if (matrix.format_ == Format::kQuartiles) {
    matrix.words_ = input.ReadArray<uint16_t>(size_t{kMarks} * matrix.cols());
  }
  if (matrix.format_ == Format::kTwoByte) {
    matrix.words_ = input.ReadArray<uint16_t>(size);
  } else {
    matrix.bytes_ = input.ReadArray<uint8_t>(size);
  }
  return matrix;
}

void CompressedMatrix::Write(ObjectWriter& writer) const {
  // Kaldi can't read an empty compressed matrix back, so that goes as a plain one.
  if (!writer.binary() || rows() == 0) return writer.WriteMatrix(Decompress());
  writer.WriteToken(kTokens[static_cast<int>(format_)]);
  writer.WriteBare<Header>({&header_, 1});
  writer.WriteBare<uint16_t>(words_);
  writer.WriteBare<uint8_t>(bytes_);
}

CompressedMatrix Codec<CompressedMatrix>::Read(Input& input) {
  ObjectReader reader(input);
  return CompressedMatrix::Read(reader);
}

void Codec<CompressedMatrix>::Write(Output& output, const CompressedMatrix& value, bool binary) {
  ObjectWriter writer(output, binary);
  value.Write(writer);
}

}  // namespace doppio

#include "io/object-reader.h"

#include <limits>

#include "base/error.h"
#include "base/text-checks.h"
#include "base/text.h"
#include "io/compressed-matrix.h"

namespace doppio {
namespace {

// No token or number is this long, so garbage is not read to its end.
constexpr size_t kLongestWord = 512;
constexpr size_t kMostElements = std::numeric_limits<int>::max();

// What comes next, for a message.
std::string Upcoming(Input& input) {
  constexpr size_t kShown = 16;
  const std::string_view ahead = input.Lookahead(1);
  return ahead.empty() ? "the end of the input" : Quoted(ahead.substr(0, kShown));
}

template <typename IsDelimiter>
std::string ReadWord(Input& input, std::string_view what, IsDelimiter is_delimiter) {
  input.SkipWhiteSpace();
  std::string word;
  for (int c = input.Peek(); c != Input::kEnd && !is_delimiter(c); c = input.Peek()) {
    word += static_cast<char>(input.Get());
    if (word.size() > kLongestWord) Fail("expected {} but found {}", what, Quoted(word));
  }
  if (word.empty()) Fail("expected {} but found {}", what, Upcoming(input));
  return word;
}

std::string ReadNamedToken(ObjectReader& reader, std::string_view what) {
  std::string token = ReadWord(reader.input(), what, IsSpace);
  if (reader.input().Get() == Input::kEnd && reader.binary()) {
    Fail("the data are cut short: expected {} but found only {}", what, Quoted(token));
  }
  return token;
}

template <typename Number>
Number ReadTextNumber(Input& input) {
  const auto is_delimiter = [](int c) { return IsSpace(c) || c == ']' || c == ';'; };
  return ParseNumber<Number>(ReadWord(input, "a number", is_delimiter));
}

template <typename Number>
Number ReadBinaryNumber(Input& input, std::string_view what) {
  if (input.Peek() != sizeof(Number) && input.Peek() != Input::kEnd) {
    Fail("expected {} but found {}", what, Upcoming(input));
  }
  char cell[1 + sizeof(Number)];
  input.Read(cell, sizeof(cell));
  Number value;
  std::memcpy(&value, cell + 1, sizeof(value));
  return value;
}

// Whether a key and an object come next, as at the start of an archive.
bool LooksLikeArchive(std::string_view ahead) {
  const size_t space = ahead.find(' ');
  if (space == std::string_view::npos) return false;
  const std::string_view object = Trim(ahead.substr(space));
  return object.starts_with('[') || object.starts_with(std::string_view("\0B", 2));
}

void ReadOpeningBracket(Input& input, std::string_view what) {
  input.SkipWhiteSpace();
  if (input.Peek() != '[') {
    const bool is_archive = input.position() == 0 && LooksLikeArchive(input.Lookahead(1));
    Fail("expected {} but found {}{}", what, Upcoming(input),
         is_archive ? "; this looks like a table, which needs 'ark:' in front" : "");
  }
  input.Skip(1);
}

// Appends numbers up to a newline, ';' or ']', and returns which of them it was.
template <typename Number>
int ReadTextRow(Input& input, std::vector<Number>& values) {
  while (true) {
    const int c = input.Peek();
    Require(c != Input::kEnd, "the data are cut short: expected ']' after {} numbers",
            values.size());
    if (c == '\n' || c == ';' || c == ']') return input.Get();
    if (IsSpace(c)) {
      input.Skip(1);
      Require(c != '\r' || input.Peek() == '\n' || input.Peek() == '\r', "{}", kLoneReturnMessage);
    } else {
      Require(values.size() < kMostElements, "a matrix can have at most {} elements",
              kMostElements);
      values.push_back(ReadTextNumber<Number>(input));
    }
  }
}

template <typename Real>
BasicMatrix<Real> ReadTextMatrix(Input& input) {
  ReadOpeningBracket(input, "a matrix");
  std::vector<Real> values;
  int rows = 0;
  int cols = 0;
  for (int delimiter = 0; delimiter != ']';) {
    const size_t before = values.size();
    delimiter = ReadTextRow(input, values);
    const int width = static_cast<int>(values.size() - before);
    if (width == 0) continue;
    Require(rows == 0 || width == cols, "row {} has {} values but the rows before it have {}", rows,
            width, cols);
    cols = width;
    ++rows;
  }
  return {rows, cols, std::move(values)};
}

template <typename Real, typename Stored>
std::vector<Real> Converted(std::vector<Stored> values) {
  if constexpr (std::is_same_v<Real, Stored>) {
    return values;
  } else {
    return {values.begin(), values.end()};
  }
}

template <typename Real>
std::vector<Real> ReadReals(Input& input, size_t count, bool stored_as_double) {
  return stored_as_double ? Converted<Real>(input.ReadArray<double>(count))
                          : Converted<Real>(input.ReadArray<float>(count));
}

template <typename Real>
BasicMatrix<Real> ReadAnyMatrix(ObjectReader& reader) {
  if (!reader.binary()) return ReadTextMatrix<Real>(reader.input());
  if (reader.Peek() == 'C') {
    Matrix matrix = CompressedMatrix::Read(reader).Decompress();
    if constexpr (std::is_same_v<Real, float>) {
      return matrix;
    } else {
      return {matrix.rows(), matrix.cols(), {matrix.values().begin(), matrix.values().end()}};
    }
  }
  const std::string token = ReadNamedToken(reader, "a matrix");
  if (token != "FM" && token != "DM") {
    Fail("expected a matrix (FM, DM, CM, CM2 or CM3) but found {}", Quoted(token));
  }
  const int rows = reader.ReadInt();
  const int cols = reader.ReadInt();
  const size_t size = CheckedMatrixSize(rows, cols);
  if (size == 0) return {};
  try {
    return {rows, cols, ReadReals<Real>(reader.input(), size, token == "DM")};
  } catch (const Error& error) {
    Fail("a matrix of {} x {}: {}", rows, cols, error.what());
  }
}

}  // namespace

ObjectReader::ObjectReader(Input& input) : input_(input) {
  if (input_.Peek() != 0) {
    RejectWrapped(input_);
    input_.SkipByteOrderMark();
    return;
  }
  const std::string_view ahead = input_.Lookahead(2);
  Require(ahead.size() >= 2, "the data are cut short: expected 2 bytes but found 1");
  if (ahead[1] != 'B') Fail("expected the start of an object but found {}", Upcoming(input_));
  input_.Skip(2);
  binary_ = true;
}

int ObjectReader::Peek() {
  if (!binary_) input_.SkipWhiteSpace();
  return input_.Peek();
}

std::string ObjectReader::ReadToken() { return ReadNamedToken(*this, "a token"); }

void ObjectReader::ExpectToken(std::string_view expected) {
  const std::string token = ReadNamedToken(*this, expected);
  if (token != expected) Fail("expected {} but found {}", expected, Quoted(token));
}

int ObjectReader::ReadOtherInt() {
  return binary_ ? ReadBinaryNumber<int>(input_, "an integer") : ReadTextNumber<int>(input_);
}

float ObjectReader::ReadOtherFloat() {
  if (!binary_) return ReadTextNumber<float>(input_);
  if (input_.Peek() != sizeof(double)) return ReadBinaryNumber<float>(input_, "a number");
  return static_cast<float>(ReadBinaryNumber<double>(input_, "a number"));
}

int ObjectReader::ReadCount(std::string_view what) {
  const int count = ReadInt();
  Require(count >= 0, "expected a number of {} but found {}", what, count);
  return count;
}

bool ObjectReader::ReadBool() {
  const int letter = Peek();
  if (letter != 'T' && letter != 'F') Fail("expected T or F but found {}", Upcoming(input_));
  return input_.Get() == 'T';
}

std::vector<int> ObjectReader::ReadIntVector() {
  if (binary_) return input_.ReadArray<int>(ReadCount("integers"));
  ReadOpeningBracket(input_, "a vector of integers");
  std::vector<int> values;
  while (Peek() != ']') values.push_back(ReadTextNumber<int>(input_));
  input_.Skip(1);
  return values;
}

Vector ObjectReader::ReadVector() {
  if (binary_) {
    const std::string token = ReadNamedToken(*this, "a vector");
    if (token != "FV" && token != "DV") {
      Fail("expected a vector (FV or DV) but found {}", Quoted(token));
    }
    return ReadReals<float>(input_, ReadCount("elements"), token == "DV");
  }
  ReadOpeningBracket(input_, "a vector");
  Vector values;
  Require(ReadTextRow(input_, values) == ']',
          "expected a vector, which stands on one line, but found several rows");
  return values;
}

Matrix ObjectReader::ReadMatrix() { return ReadAnyMatrix<float>(*this); }

DoubleMatrix ObjectReader::ReadDoubleMatrix() { return ReadAnyMatrix<double>(*this); }

size_t CheckedMatrixSize(int rows, int cols) {
  Require(rows >= 0 && cols >= 0, "a matrix can't be {} x {}", rows, cols);
  const size_t size = size_t(rows) * cols;
  Require(size <= kMostElements, "the matrix would be {} x {}, but the limit is {} elements", rows,
          cols, kMostElements);
  return size;
}

}  // namespace doppio

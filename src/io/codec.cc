#include "io/codec.h"

#include "base/text.h"
#include "io/filename.h"
#include "io/object-reader.h"
#include "io/object-writer.h"
#include "io/targets-reader.h"

namespace doppio {
namespace {

using Tokens = std::vector<std::string>;

// In text, a scalar has its line to itself.
template <typename Number>
Number ReadScalar(ObjectReader& reader, Number (ObjectReader::*read)()) {
  Require(reader.binary() || PeekInLine(reader.input()) != '\n',
          "expected a number but found the end of the line");
  const Number value = (reader.*read)();
  if (!reader.binary() && PeekInLine(reader.input()) != '\n') {
    Fail("expected one number but found {} after it", Quoted(reader.ReadToken()));
  }
  return value;
}

void ReadValue(ObjectReader& reader, Matrix& value) { value = reader.ReadMatrix(); }
void ReadValue(ObjectReader& reader, DoubleMatrix& value) { value = reader.ReadDoubleMatrix(); }
void ReadValue(ObjectReader& reader, Vector& value) { value = reader.ReadVector(); }
void ReadValue(ObjectReader& reader, Posterior& value) { value = ReadPosterior(reader); }
void ReadValue(ObjectReader& reader, std::vector<int>& value) { value = ReadAlignment(reader); }

void ReadValue(ObjectReader& reader, int& value) {
  value = ReadScalar(reader, &ObjectReader::ReadInt);
}

void ReadValue(ObjectReader& reader, float& value) {
  value = ReadScalar(reader, &ObjectReader::ReadFloat);
}

void ReadValue(ObjectReader& reader, Tokens& value) {
  Require(!reader.binary(), "expected a line of text but found a binary object");
  std::string line;
  reader.input().ReadLine(line);
  for (const std::string_view token : Split(line)) value.emplace_back(token);
}

void ReadValue(ObjectReader& reader, std::string& value) {
  Tokens tokens;
  ReadValue(reader, tokens);
  Require(tokens.size() == 1, "expected one token on the line but found {}", tokens.size());
  value = std::move(tokens.front());
}

void WriteValue(Output& output, const Matrix& value, bool binary) {
  ObjectWriter(output, binary).WriteMatrix(value);
}

void WriteValue(Output& output, const DoubleMatrix& value, bool binary) {
  ObjectWriter(output, binary).WriteDoubleMatrix(value);
}

void WriteValue(Output& output, const Vector& value, bool binary) {
  ObjectWriter(output, binary).WriteVector(value);
}

void WriteValue(Output& output, const Posterior& value, bool binary) {
  ObjectWriter writer(output, binary);
  if (binary) writer.WriteInt(value.frames());
  for (int t = 0; t < value.frames(); ++t) {
    if (binary) {
      writer.WriteInt(static_cast<int>(value.Frame(t).size()));
    } else {
      writer.WriteToken("[");
    }
    for (const auto [id, weight] : value.Frame(t)) {
      writer.WriteInt(id);
      writer.WriteFloat(weight);
    }
    if (!binary) writer.WriteToken("]");
  }
  writer.EndLine();
}

void WriteValue(Output& output, const std::vector<int>& value, bool binary) {
  ObjectWriter writer(output, binary);
  if (binary) writer.WriteInt(static_cast<int>(value.size()));
  for (const int label : value) writer.WriteInt(label);
  writer.EndLine();
}

void WriteValue(Output& output, int value, bool binary) {
  ObjectWriter writer(output, binary);
  writer.WriteInt(value);
  writer.EndLine();
}

void WriteValue(Output& output, float value, bool binary) {
  ObjectWriter writer(output, binary);
  writer.WriteFloat(value);
  writer.EndLine();
}

// Tokens have no binary form.
void WriteValue(Output& output, const Tokens& value, bool /*binary*/) {
  for (size_t i = 0; i < value.size(); ++i) {
    CheckWord(value[i], "token");
    if (i > 0) output.Write(" ");
    output.Write(value[i]);
  }
  output.Write("\n");
}

void WriteValue(Output& output, const std::string& value, bool binary) {
  WriteValue(output, Tokens{value}, binary);
}

}  // namespace

template <typename T>
T Codec<T>::Read(Input& input) {
  // Otherwise nothing at all would pass for an empty line.
  Require(input.Peek() != Input::kEnd, "expected an object but found the end of the input");
  ObjectReader reader(input);
  T value{};
  ReadValue(reader, value);
  return value;
}

template <typename T>
void Codec<T>::Write(Output& output, const T& value, bool binary) {
  WriteValue(output, value, binary);
}

template struct Codec<Matrix>;
template struct Codec<DoubleMatrix>;
template struct Codec<Vector>;
template struct Codec<Posterior>;
template struct Codec<std::vector<int>>;
template struct Codec<int>;
template struct Codec<float>;
template struct Codec<std::string>;
template struct Codec<Tokens>;

untyped::Value untyped::ReadObject(std::string_view location, Decoder decode,
                                   const InputOptions& options) {
  const auto [rxfilename, range] = ParseLocation(location);
  Input input(rxfilename, options);
  try {
    Value value = decode(input, range);
    input.Close();
    return value;
  } catch (const Error& error) {
    throw Error(input.Diagnose(input.name(), error));
  }
}

}  // namespace doppio

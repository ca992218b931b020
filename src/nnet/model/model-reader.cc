#include "nnet/model/model-reader.h"

#include <cmath>
#include <utility>

#include "base/text.h"

namespace doppio {

std::string_view ModelReader::PeekToken() {
  if (next_token_.empty() && objects_.Peek() == '<') next_token_ = objects_.ReadToken();
  return next_token_;
}

std::string ModelReader::TakeToken() {
  last_options_ = {};
  return next_token_.empty() ? objects_.ReadToken() : std::exchange(next_token_, "");
}

bool ModelReader::Accept(std::string_view token) {
  if (PeekToken() != token) return false;
  TakeToken();
  return true;
}

void ModelReader::Expect(std::string_view token) {
  if (Accept(token)) return;
  Require(!AtEnd(), "expected {} but the file ends", token);
  Fail("expected {} but found {}", token, Quoted(TakeToken()));
}

bool ModelReader::AtEnd() { return next_token_.empty() && objects_.Peek() == Input::kEnd; }

void ModelReader::ReadOptions(std::span<const Option> options) {
  while (const Option* option = FindOption(options, PeekToken())) {
    InContext(TakeToken(), [&] {
      if (float* const* real = std::get_if<float*>(&option->value)) {
        **real = objects_.ReadFloat();
        Require(std::isfinite(**real), "the value is {}", **real);
      } else if (bool* const* flag = std::get_if<bool*>(&option->value)) {
        **flag = objects_.ReadBool();
      } else {
        *std::get<int*>(option->value) = objects_.ReadInt();
      }
    });
  }
  last_options_ = options;
}

void ModelReader::ReadParameter(Parameter& parameter) {
  ObjectReader& reader = objects();
  Matrix values = InContext(parameter.name(), [&] {
    if (!parameter.is_vector()) return reader.ReadMatrix();
    const Vector vector = reader.ReadVector();
    return Matrix(AsRow(ConstVectorView(vector)));
  });
  if (const auto bad = FindNonFinite(values)) {
    Fail("{} holds {} in row {}, column {}", parameter.name(), values(bad->row, bad->col), bad->row,
         bad->col);
  }
  parameter.Assign(std::move(values));
}

ObjectReader& ModelReader::objects() {
  if (!next_token_.empty()) FailOnUnknownOption(last_options_, next_token_);
  return objects_;
}

}  // namespace doppio

#pragma once

#include <span>
#include <string>
#include <string_view>

#include "io/object-reader.h"
#include "nnet/model/option.h"
#include "optimizer/parameter.h"

namespace doppio {

/// Reads the parts of a model. Its options and end markers may be absent, so this looks one token
/// ahead.
class ModelReader {
 public:
  explicit ModelReader(Input& input) : objects_(input) {}

  /// The next token, or nothing if something else comes next.
  std::string_view PeekToken();
  std::string TakeToken();
  /// Takes the next token if it is this one.
  bool Accept(std::string_view token);
  void Expect(std::string_view token);
  bool AtEnd();

  /// Reads for as long as one of the options comes next.
  void ReadOptions(std::span<const Option> options);
  /// Checks the shape, and that all values are finite.
  void ReadParameter(Parameter& parameter);

  /// For anything but a token.
  ObjectReader& objects();

 private:
  ObjectReader objects_;
  std::string next_token_;
  std::span<const Option> last_options_;  // for the message about a token that is none of them
};

}  // namespace doppio

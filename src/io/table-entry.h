// Public header.
#pragma once

#include <string>
#include <string_view>

#include "io/codec.h"

namespace doppio {

/// One entry can't be used, but a SequentialReader can go on to the next.
class BadEntry : public Error {
 public:
  using Error::Error;
};

template <typename T>
struct TableEntry {
  std::string key;
  T value;
};

namespace untyped {
using Entry = TableEntry<Value>;
}

/// "<table>, utterance <key>", to put in front of an error.
inline std::string UtterancePlace(std::string_view table, std::string_view key) {
  return fmt::format("{}, utterance {}", table, key);
}

}  // namespace doppio

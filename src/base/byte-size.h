#pragma once

#include <cmath>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/text.h"

namespace doppio {

/// From a flag's value, such as 500M or 1.5G.
inline double ParseBytes(std::string_view size) {
  std::string number = ToLower(size);
  if (number.ends_with('b')) number.pop_back();
  Require(number.ends_with('m') || number.ends_with('g'),
          "expected a size such as 500M or 1.5G but found {}", Quoted(size));
  const double unit = number.back() == 'g' ? 1e9 : 1e6;
  number.pop_back();
  const double bytes = unit * ParseNumber<double>(number);
  Require(bytes > 0 && std::isfinite(bytes), "expected a positive size but found {}", Quoted(size));
  return bytes;
}

}  // namespace doppio

#pragma once

#include <optional>

namespace doppio {

struct TimedWord {
  int word;
  double begin;  // in frames
  double end;
  std::optional<float> confidence;
};

}  // namespace doppio

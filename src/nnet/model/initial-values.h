#pragma once

#include <array>
#include <cstdlib>

#include "optimizer/parameter.h"

namespace doppio {

/// Draws initial weights as Kaldi does, from glibc's rand(), so that one seed gives one model in
/// both toolkits. Each call fills a parameter row by row.
class InitialValues {
 public:
  explicit InitialValues(int seed);
  InitialValues(const InitialValues&) = delete;
  InitialValues& operator=(const InitialValues&) = delete;

  void Normal(Parameter& parameter, float stddev);
  void Uniform(Parameter& parameter, float mean, float range);
  /// Draws nothing.
  static void Constant(Parameter& parameter, float value);

 private:
  double Draw();

  std::array<char, 128> state_{};  // the size that srand() uses
  random_data generator_{};
};

}  // namespace doppio

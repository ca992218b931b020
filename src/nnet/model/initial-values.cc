#include "nnet/model/initial-values.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <utility>

namespace doppio {
namespace {

template <typename Generator>
void Fill(Parameter& parameter, Generator generator) {
  const int64_t size = parameter.size();
  Require(size <= std::numeric_limits<int>::max(), "{} would have {} values; the limit is 2^31 - 1",
          parameter.name(), size);
  Vector values(size);
  std::ranges::generate(values, generator);
  parameter.Assign({parameter.rows(), parameter.cols(), std::move(values)});
}

}  // namespace

InitialValues::InitialValues(int seed) {
  initstate_r(seed, state_.data(), state_.size(), &generator_);
}

void InitialValues::Normal(Parameter& parameter, float stddev) {
  const auto open_unit = [&] { return static_cast<float>((Draw() + 1) / (RAND_MAX + 2.0)); };
  Fill(parameter, [&] {
    const float radius = std::sqrt(-2 * std::log(open_unit()));
    return stddev * radius * std::cos(static_cast<float>(2 * std::numbers::pi * open_unit()));
  });
}

void InitialValues::Uniform(Parameter& parameter, float mean, float range) {
  Fill(parameter, [&] { return static_cast<float>(mean + range * (Draw() / RAND_MAX - 0.5)); });
}

void InitialValues::Constant(Parameter& parameter, float value) {
  Fill(parameter, [&] { return value; });
}

double InitialValues::Draw() {
  int32_t value = 0;
  random_r(&generator_, &value);
  return value;
}

}  // namespace doppio

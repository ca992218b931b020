#include "nnet/component.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/log.h"
#include "base/text.h"

namespace doppio {
namespace {

/// Population moments, with 3 taken off the kurtosis.
std::string Statistics(std::span<const float> values) {
  const double count = values.size();
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double second = 0;
  double third = 0;
  double fourth = 0;
  for (const float value : values) {
    const double deviation = value - mean;
    const double square = deviation * deviation;
    second += square / count;
    third += square * deviation / count;
    fourth += square * square / count;
  }
  const auto [least, most] = std::ranges::minmax(values);
  return fmt::format("( min {:g}, max {:g}, mean {:g}, stddev {:g}, skewness {:g}, kurtosis {:g} )",
                     least, most, mean, std::sqrt(second), third / std::pow(second, 1.5),
                     fourth / (second * second) - 3);
}

}  // namespace

bool Component::is_trainable() const {
  return std::ranges::any_of(parameters_, &Parameter::is_trainable);
}

void Component::Initialize(PrototypeLine& line, InitialValues& /*values*/) {
  // Kaldi's scripts give options to components that have none, so that is no error.
  if (options_.empty() && !line.AtEnd()) {
    return Warn("{} takes no options; its line is ignored from {} on", type_, Quoted(line.Take()));
  }
  line.ReadOptions(options_);
}

void Component::Read(ModelReader& reader) {
  reader.ReadOptions(options_);
  for (Parameter* parameter : parameters_) reader.ReadParameter(*parameter);
}

void Component::Write(ObjectWriter& writer) const {
  WriteOptions(writer);
  if (parameters_.size() > 1) writer.EndLine();  // as Kaldi lays its text out
  WriteParameters(writer, parameters_);
}

std::string Component::Describe() const {
  std::string text;
  for (const Parameter* parameter : parameters_) {
    const Learning& learning = parameter->learning();
    text += fmt::format("\n  {} {} , lr-coef {:g}", parameter->name(), DescribeValues(*parameter),
                        learning.rate_coef);
    if (learning.is_penalised) text += fmt::format(", max-norm {:g}", learning.max_norm);
  }
  return text;
}

void Component::SetLearnRateCoefs(float of_weights, float of_biases) {
  for (const auto& [token, coef] :
       {std::pair{"<LearnRateCoef>", of_weights}, {"<BiasLearnRateCoef>", of_biases}}) {
    if (const Option* option = FindOption(options_, token)) *std::get<float*>(option->value) = coef;
  }
}

void Component::Connect(std::span<const int> input_dims) {
  Require(input_dims.size() == 1,
          "{} takes one input, not {}. Join them with an <Append> or a <Sum>", type_,
          input_dims.size());
  Require(input_dims[0] == input_dim(), "{} takes {} values, but the component before it gives {}",
          type_, input_dim(), input_dims[0]);
}

std::span<const int> Component::time_offsets() const {
  static constexpr int kOwnStep = 0;
  return {&kOwnStep, 1};
}

void Component::MoveTo(Device& device, const Setting& setting) {
  for (Parameter* parameter : parameters_) parameter->MoveTo(device, setting.rounds);
}

void Component::Declare(std::initializer_list<Option> options) {
  options_.insert(options_.end(), options);
}

std::string Component::DescribeValues(const Parameter& parameter) {
  return Statistics(parameter.ToHost().values());
}

std::string Component::DescribeList(std::string_view name, std::span<const int> values) {
  std::string text = fmt::format("\n  {} [", name);
  for (const int value : values) text += fmt::format(" {}", value);
  return text + " ]";
}

void Component::CheckVersion() const {
  Require(version_ == 1, "this doppio reads <Version> 1, not {}", version_);
}

void Component::RequireEqualDims() const {
  Require(input_dim() == output_dim(), "the input has {} dimensions but the output has {}",
          input_dim(), output_dim());
}

void Component::FailToBackpropagate() const {
  Fail(
      "{} passes no derivative on, so nothing in front of it can learn. Freeze those components "
      "with nnet-set-learnrate, or move them to --feature-transform",
      type_);
}

void Component::WriteOptions(ObjectWriter& writer, std::span<const Option> options) {
  for (const Option& option : options) {
    if (option.is_alias) continue;
    writer.WriteToken(option.token);
    if (float* const* real = std::get_if<float*>(&option.value)) {
      writer.WriteFloat(**real);
    } else if (bool* const* flag = std::get_if<bool*>(&option.value)) {
      writer.WriteBool(**flag);
    } else {
      writer.WriteInt(*std::get<int*>(option.value));
    }
  }
}

void Component::WriteParameters(ObjectWriter& writer, std::span<Parameter* const> parameters) {
  for (const Parameter* parameter : parameters) {
    const Matrix values = parameter->ToHost();
    Require(!FindNonFinite(values), "{} holds NaN or infinity", parameter->name());
    if (parameter->is_vector()) {
      writer.WriteVector(values.Row(0));
    } else {
      writer.WriteMatrix(values);
    }
  }
}

std::vector<Parameter*> ParametersOf(ComponentList components) {
  std::vector<Parameter*> all;
  for (const auto& component : components)
    all.insert(all.end(), component->parameters().begin(), component->parameters().end());
  return all;
}

}  // namespace doppio

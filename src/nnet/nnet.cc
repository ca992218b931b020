#include "nnet/nnet.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/log.h"
#include "io/output.h"
#include "nnet/chain.h"
#include "nnet/components/container.h"
#include "nnet/components/dropout.h"
#include "nnet/components/softmax.h"

namespace doppio {
namespace {

void SetDropoutRates(ComponentList components, float rate) {
  for (const auto& component : components) {
    if (auto* dropout = dynamic_cast<DropoutComponent*>(component.get())) dropout->SetRate(rate);
    if (const auto* container = dynamic_cast<const Container*>(component.get())) {
      for (const NestedModel& model : container->nested())
        SetDropoutRates(model.components(), rate);
    }
  }
}

}  // namespace

Nnet::Nnet() = default;
Nnet::Nnet(Nnet&&) noexcept = default;
Nnet& Nnet::operator=(Nnet&&) noexcept = default;
Nnet::~Nnet() = default;

Nnet::Nnet(Components components) : components_(std::move(components)) {}

Nnet Nnet::Read(std::string_view rxfilename) { return Nnet(ReadComponents(rxfilename)); }

Nnet Nnet::FromPrototype(std::string_view prototype, int seed) {
  InitialValues values(seed);
  return Nnet(InitializeComponents(prototype, values));
}

void Nnet::Write(std::string_view wxfilename, bool binary) const {
  Output output(wxfilename);
  ObjectWriter writer(output, binary);
  InContext(output.name(), [&] { WriteComponents(writer, components_); });
  output.Close();
}

std::string Nnet::Describe() const { return DescribeComponents(components_); }

int Nnet::input_dim() const { return empty() ? 0 : components_.front()->input_dim(); }

int Nnet::output_dim() const { return empty() ? 0 : components_.back()->output_dim(); }

void Nnet::Append(Nnet other) {
  for (auto& component : other.components_) AppendComponent(components_, std::move(component));
}

void Nnet::RemoveFirst(int count) {
  Require(count >= 0 && count <= size(), "can't remove {} of {} components", count, size());
  components_.erase(components_.begin(), components_.begin() + count);
}

void Nnet::RemoveLast(int count) {
  Require(count >= 0 && count <= size(), "can't remove {} of {} components", count, size());
  components_.resize(size() - count);
}

bool Nnet::RemoveFinalSoftmax() {
  if (empty() || !IsOutputSoftmax(*components_.back())) return false;
  RemoveLast(1);
  return true;
}

void Nnet::SetDropoutRate(float rate) { SetDropoutRates(components_, rate); }

void Nnet::SetLearnRateCoefs(int index, float of_weights, float of_biases) {
  Require(index >= 0 && index < size(), "there is no component {} among the {}", index + 1, size());
  Require(std::isfinite(of_weights + of_biases) && std::min(of_weights, of_biases) >= 0,
          "coefficients must be finite and not negative");
  Component& component = *components_[index];
  component.SetLearnRateCoefs(of_weights, of_biases);
  if (of_weights + of_biases == 0 && component.is_trainable()) {
    Warn("Part of component {}, {}, has a <MaxNorm> or coefficients of its own, and still learns",
         index + 1, component.type());
  }
}

ComponentList Nnet::components() const { return components_; }

std::vector<Parameter*> Nnet::Parameters() const { return ParametersOf(components_); }

}  // namespace doppio

#include "nnet/nnet.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/log.h"
#include "nnet/model/chain.h"
#include "nnet/components/container.h"
#include "nnet/components/dropout.h"
#include "nnet/components/softmax.h"
#include "nnet/model/model-file.h"
#include "nnet/model/subsampling.h"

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

Nnet Nnet::Read(std::string_view rxfilename) {
  ModelFile file = ReadModelFile(rxfilename);
  Nnet nnet(std::move(file.components));
  nnet.transform_ = std::move(file.transform);
  nnet.subsampling_ = file.subsampling;
  return nnet;
}

Nnet Nnet::FromPrototype(std::string_view prototype, int seed) {
  InitialValues values(seed);
  return Nnet(InitializeComponents(prototype, values));
}

void Nnet::Write(std::string_view wxfilename, bool binary) const {
  WriteModelFile(wxfilename, binary, components_, transform_, subsampling_);
}

std::string Nnet::Describe() const {
  std::string text = DescribeComponents(components_);
  if (!transform_.empty()) {
    text += fmt::format("feature-transform from {} values:", transform_.front()->input_dim());
    for (const auto& component : transform_) text += fmt::format(" {}", component->type());
    text += '\n';
  }
  if (subsampling_ > 1) text += fmt::format("{} {}\n", kSubsamplingFlag, subsampling_);
  return text;
}

int Nnet::input_dim() const { return empty() ? 0 : components_.front()->input_dim(); }

int Nnet::output_dim() const { return empty() ? 0 : components_.back()->output_dim(); }

void Nnet::Append(Nnet other) {
  if (empty() && transform_.empty()) transform_ = std::move(other.transform_);
  if (other.subsampling_ > 1 && other.subsampling_ != subsampling_) {
    // Frames may be dropped before components that treat each alone, as well as after them.
    const auto treats_frames_alone = [](const auto& component) {
      return component->context() == Context::kFrame;
    };
    Require(subsampling_ == 1 && std::ranges::all_of(components_, treats_frames_alone),
            "it was trained on one frame in {}, so nothing that looks at other frames can be "
            "joined in front of it; give "
            "that as its --feature-transform",
            other.subsampling_);
    subsampling_ = other.subsampling_;
  }
  for (auto& component : other.components_) AppendComponent(components_, std::move(component));
}

void Nnet::RemoveFirst(int count) {
  Require(count >= 0 && count <= size(), "can't remove {} of {} components", count, size());
  components_.erase(components_.begin(), components_.begin() + count);
  if (count == 0) return;
  transform_.clear();
  subsampling_ = 1;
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

Nnet Nnet::TakeTransform() { return Nnet(std::exchange(transform_, {})); }

}  // namespace doppio

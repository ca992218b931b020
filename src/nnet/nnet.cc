#include "nnet/nnet.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/log.h"
#include "nnet/components/container.h"
#include "nnet/components/dropout.h"
#include "nnet/components/softmax.h"
#include "nnet/model/model-file.h"
#include "nnet/model/subsampling.h"
#include "nnet/model/timing.h"

namespace doppio {
namespace {

/// Returns how many there are.
int SetDropoutRates(ComponentList components, float rate) {
  int count = 0;
  for (const auto& component : components) {
    if (auto* dropout = dynamic_cast<DropoutComponent*>(component.get())) {
      dropout->SetRate(rate);
      ++count;
    }
    if (const auto* container = dynamic_cast<const Container*>(component.get())) {
      for (const NestedModel& model : container->nested())
        count += SetDropoutRates(model.components(), rate);
    }
  }
  return count;
}

int OwnSubsampling(const Network& network) {
  return Timing(network.components(), network.wiring()).subsampling();
}

bool TreatsFramesAlone(const std::unique_ptr<Component>& component) {
  return component->context() == Context::kFrame;
}

}  // namespace

Nnet::Nnet() : Nnet(Network()) {}
Nnet::Nnet(Nnet&& other) noexcept : Nnet() { *this = std::move(other); }
Nnet::~Nnet() = default;

Nnet& Nnet::operator=(Nnet&& other) noexcept {
  *network_ = std::exchange(*other.network_, {});
  transform_ = std::exchange(other.transform_, {});
  subsampling_ = std::exchange(other.subsampling_, 1);
  return *this;
}

Nnet::Nnet(Network network, int subsampling)
    : network_(std::make_unique<Network>(std::move(network))), subsampling_(subsampling) {}

Nnet Nnet::Read(std::string_view rxfilename) {
  ModelFile file = ReadModelFile(rxfilename);
  Nnet nnet(std::move(file.network), file.subsampling);
  nnet.transform_ = std::move(file.transform);
  return nnet;
}

Nnet Nnet::FromPrototype(std::string_view prototype, int seed) {
  InitialValues values(seed);
  return Nnet(InitializeNetwork(prototype, values));
}

void Nnet::Write(std::string_view wxfilename, bool binary) const {
  WriteModelFile(wxfilename, binary, *network_, transform_, subsampling_);
}

std::string Nnet::Describe() const {
  std::string text = DescribeNetwork(*network_);
  if (!transform_.empty()) {
    text += fmt::format("feature-transform from {} values:", transform_.front()->input_dim());
    for (const auto& component : transform_) text += fmt::format(" {}", component->type());
    text += '\n';
  }
  if (subsampling() > 1) text += fmt::format("{} {}\n", kSubsamplingFlag, subsampling());
  return text;
}

int Nnet::size() const { return network_->size(); }

int Nnet::input_dim() const { return network_->input_dim(); }

int Nnet::output_dim() const { return network_->output_dim(); }

void Nnet::KeepOutputs(std::span<const std::string> names) { network_->KeepOutputs(names); }

void Nnet::Append(Nnet other) {
  if (empty() && transform_.empty()) transform_ = std::move(other.transform_);
  if (other.network().has_time_structure()) {
    // Time offsets count all frames, where a plain chain's record drops them at the input.
    Require(subsampling_ == 1 || network().has_time_structure(),
            "it has time offsets, but the model before it was trained on one frame in {}",
            subsampling_);
    if (other.subsampling_ > 1) {
      subsampling_ = OwnSubsampling(*network_) * other.subsampling_;
    } else if (subsampling_ > 1) {
      subsampling_ *= OwnSubsampling(other.network());
    }
  } else if (other.subsampling_ > 1 && other.subsampling_ != subsampling()) {
    // Frames may be dropped before components that treat each alone, as well as after them.
    Require(subsampling_ == 1 && !network().has_time_structure() &&
                std::ranges::all_of(components(), TreatsFramesAlone),
            "it was trained on one frame in {}, so nothing that looks at other frames can be "
            "joined in front of it; give that as its --feature-transform",
            other.subsampling_);
    subsampling_ = other.subsampling_;
  }
  network_->Append(std::move(*other.network_));
}

void Nnet::RemoveFirst(int count) {
  network_->RemoveFirst(count);
  if (count == 0) return;
  transform_.clear();
  const int recorded = std::exchange(subsampling_, 1);
  if (recorded > subsampling())
    Warn("The model no longer records its subsampling, and has an output for one frame in {}",
         subsampling());
}

void Nnet::RemoveLast(int count) {
  const bool had_structure = network_->has_time_structure();
  const int beyond_own = subsampling() / OwnSubsampling(*network_);
  network_->RemoveLast(count);
  if (!had_structure || subsampling_ == 1) return;
  // A plain chain's record drops frames at the input, but its LSTMs were trained on all of them.
  const bool needs_all =
      !network_->has_time_structure() && !std::ranges::all_of(components(), TreatsFramesAlone);
  subsampling_ = needs_all ? 1 : beyond_own * OwnSubsampling(*network_);
}

bool Nnet::RemoveFinalSoftmax() {
  if (empty()) return false;
  if (!IsOutputSoftmax(last_component()) && last_component().type() != LogSoftmaxComponent::kType)
    return false;
  RemoveLast(1);
  return true;
}

void Nnet::SetDropoutRate(float rate) {
  if (SetDropoutRates(components(), rate) == 0 && rate > 0)
    Warn("The model has no <Dropout>, so the dropout rate changes nothing");
}

void Nnet::SetLearnRateCoefs(int index, float of_weights, float of_biases) {
  Require(index >= 0 && index < size(), "there is no component {} among the {}", index + 1, size());
  Require(std::isfinite(of_weights + of_biases) && std::min(of_weights, of_biases) >= 0,
          "coefficients must be finite and not negative");
  Component& component = *components()[index];
  component.SetLearnRateCoefs(of_weights, of_biases);
  if (of_weights + of_biases == 0 && component.is_trainable()) {
    Warn("Part of component {}, {}, has a <MaxNorm> or coefficients of its own, and still learns",
         index + 1, component.type());
  }
}

ComponentList Nnet::components() const { return network_->components(); }

const Component& Nnet::last_component() const {
  return *network_->MakerOf(network_->wiring().outputs.front().signal);
}

std::vector<Parameter*> Nnet::Parameters() const { return ParametersOf(components()); }

Nnet Nnet::TakeTransform() { return Nnet(Network(std::exchange(transform_, {}))); }

int Nnet::subsampling() const {
  return subsampling_ > 1 ? subsampling_ : OwnSubsampling(*network_);
}

}  // namespace doppio

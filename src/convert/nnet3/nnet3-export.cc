#include "convert/nnet3/nnet3-export.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "convert/nnet3/descriptor.h"
#include "convert/nnet3/nnet3-components.h"
#include "nnet/components/softmax.h"
#include "nnet/input/feature-transform.h"
#include "nnet/model/network.h"
#include "nnet/model/timing.h"

namespace doppio {
namespace {

using Values = Nnet3Builder::Values;

/// A node keeps its name if Kaldi allows that.
std::string NameFor(const Wiring& wiring, int node, const Component& component,
                    std::string_view role) {
  const std::string& name = wiring.nodes[node].name;
  const auto is_allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.';
  };
  if (!name.empty() && std::isalpha(static_cast<unsigned char>(name[0])) != 0 &&
      std::ranges::all_of(name, is_allowed) &&
      std::ranges::count(wiring.outputs, name, &Wiring::Output::name) == 0)
    return name;
  const std::string_view type = component.type();
  return fmt::format("{}{}.{}", role, node + 1, ToLower(type.substr(1, type.size() - 2)));
}

/// Returns all its signals, which begin with `signals`, its inputs.
Values AddNetwork(Nnet3Builder& builder, std::string_view role, const Network& network,
                  Values signals, int subsampling, bool logs_softmax) {
  const Wiring& wiring = network.wiring();
  const Timing timing(network.components(), wiring, subsampling);
  std::vector<int> periods(signals.size(), 1);  // frames for each step of a signal
  for (int i = 0; i < network.size(); ++i) {
    const Component& component = *network.components()[i];
    const int signal = wiring.SignalOf(i);
    Nnet3Inputs inputs{.stride = timing.SpanOf(signal).value_or(FrameSpan()).stride};
    for (const auto [source, offset] : wiring.nodes[i].from) {
      inputs.period = periods[source];
      inputs.edges.push_back(signals[source].Offset(offset * inputs.period));
    }
    periods.push_back(inputs.period * component.subsampling());
    builder.SetScope(NameFor(wiring, i, component, role));
    if (logs_softmax && component.type() == SoftmaxComponent::kType &&
        std::ranges::count(wiring.outputs, signal, &Wiring::Output::signal) > 0) {
      signals.push_back(builder.Nonlinear("LogSoftmax", inputs.edges[0]));
      continue;
    }
    signals.push_back(InContext(fmt::format("component {} of the {}", i + 1, role),
                                [&] { return AddComponent(builder, component, inputs); }));
  }
  return signals;
}

/// The model's inputs, after the transform.
Values AddFront(Nnet3Builder& builder, const Nnet3Value& features, const Nnet& transform,
                const Nnet& model, const Vector& scales) {
  const int ivector_dim = IvectorDim(model);
  Values ports = {features};
  builder.SetScope("features");
  if (!scales.empty()) ports[0] = builder.Scale(ports[0], scales);
  if (ivector_dim > 0) {
    builder.Input(kIvectorInput, ivector_dim);
    ports.push_back({fmt::format("ReplaceIndex({}, t, 0)", kIvectorInput), ivector_dim});
  }
  const std::vector<Wiring::Input>& inputs = model.network().wiring().inputs;
  if (transform.empty() && inputs.size() == ports.size()) return ports;

  Nnet3Value all = builder.Append(ports);
  if (!transform.empty())
    all = AddNetwork(builder, "transform", transform.network(), {all}, 1, /*logs_softmax=*/false)
              .back();
  builder.SetScope("features");
  Values parts;
  for (int first = 0; const Wiring::Input& input : inputs) {
    parts.push_back(builder.Columns(all, first, input.dim));
    first += input.dim;
  }
  return parts;
}

}  // namespace

Nnet3Builder ExportNnet3(const Nnet& transform, const Nnet& model,
                         const Nnet3ExportOptions& options) {
  Require(!model.empty(), "the model has no components");
  Nnet3Builder builder;
  const Nnet3Value features =
      builder.Input(kMainInput, FeatureCheck(transform, model).dim() - IvectorDim(model));
  const Values signals =
      AddNetwork(builder, "model", model.network(),
                 AddFront(builder, features, transform, model, options.input_scales),
                 options.subsampling, options.logs_softmax);
  for (bool is_first = true; const auto& [name, signal] : model.network().wiring().outputs) {
    Nnet3Value output = signals[signal];
    if (const int factor = options.subsampling; options.repeats_frames && factor > 1) {
      output.descriptor = fmt::format("Round({}, {})", builder.Copy(output).descriptor, factor);
      output.left += factor - 1;
      output = output.Offset((factor - 1) / 2);
    }
    if (options.merged_frames > 1) {
      const Nnet3Value share =
          builder.Copy(builder.Copy(output).Scaled(1.0F / options.merged_frames));
      Values frames;
      for (int t = 0; t < options.merged_frames; ++t) frames.push_back(share.Offset(t));
      output = builder.Sum(frames);
    }
    if (is_first && options.finish) output = options.finish(builder, features, output);
    // Kaldi's programs look for this name.
    builder.Output(std::exchange(is_first, false) ? kMainOutput : name, output);
  }
  return builder;
}

}  // namespace doppio

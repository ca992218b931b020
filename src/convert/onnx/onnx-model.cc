#include "convert/onnx/onnx-model.h"

#include <algorithm>
#include <limits>

#include "convert/onnx/onnx-components.h"
#include "cumatrix/scalar-math.h"
#include "io/input.h"
#include "nnet/components/activation.h"
#include "nnet/inference/loaded-model.h"
#include "nnet/model/network.h"
#include "nnet/model/timing.h"

namespace doppio {
namespace {

using Value = OnnxGraph::Value;

/// Signals are matrices. With a batch axis their rows are time-major, as in Sequences, so
/// components that treat each frame alone need not know of it.
class Layout {
 public:
  Layout(OnnxGraph& graph, const Value& features, bool has_batch_axis)
      : g_(graph), features_(features) {
    if (!has_batch_axis) return;
    batch_ = g_.Op("Gather", {g_.Op("Shape", {features}), g_.Integers({0})});
    features_ = SwapOuterAxes(features);
  }

  /// A tensor with a first axis of frames.
  const Value& features() const { return features_; }
  Value ToRows(const Value& by_time, int dim) const {
    return batch_.empty() ? by_time : g_.Op("Reshape", {by_time, g_.Integers({-1, dim})});
  }
  Value ByTime(const Value& x, int dim) const {
    if (batch_.empty()) return x;
    const Value shape =
        g_.Op("Concat", {g_.Integers({-1}), batch_, g_.Integers({dim})}, {{"axis", 0}});
    return g_.Op("Reshape", {x, shape});
  }
  /// In the form of the input.
  Value ToPort(const Value& x, int dim) const {
    return batch_.empty() ? x : SwapOuterAxes(ByTime(x, dim));
  }

  Value Run(const Component& component, const OnnxGraph::Values& taps) const {
    if (batch_.empty() || component.context() == Context::kFrame)
      return AddComponent(g_, component, taps);
    const Value all = g_.ForEachInBatch(
        ToPort(taps.front(), component.input_dim()), component.input_dim(), component.output_dim(),
        [&](const Value& x) { return AddComponent(g_, component, {x}); });
    return ToRows(SwapOuterAxes(all), component.output_dim());
  }

  /// The frames of `part`, from a signal that has those of `whole`.
  Value Take(const Value& x, int dim, const FrameSpan& whole, const FrameSpan& part) const {
    if (part == whole) return x;
    const int dropped = (whole.last - part.last) / whole.stride;
    const int64_t end = dropped > 0 ? -dropped : std::numeric_limits<int64_t>::max();
    return ToRows(
        g_.Op("Slice", {ByTime(x, dim), g_.Integers({part.FirstStepIn(whole)}), g_.Integers({end}),
                        /*axes=*/g_.Integers({0}), g_.Integers({part.stride / whole.stride})}),
        dim);
  }

  /// An index beyond either end stands for that end.
  Value Gather(const Value& x, int dim, const Value& frames) const {
    return ToRows(g_.GatherRows(ByTime(x, dim), frames), dim);
  }

 private:
  Value SwapOuterAxes(const Value& x) const {
    return g_.Op("Transpose", {x}, {{"perm", OnnxGraph::Ints{1, 0, 2}}});
  }

  OnnxGraph& g_;
  Value features_;
  Value batch_;  // its size; empty without that axis
};

/// The frames that the network reads, from all that `x` has.
Value GatherInput(OnnxGraph& g, const Layout& layout, const Timing& timing, const Value& x,
                  int dim) {
  const FrameSpan span = timing.input();
  if (span == FrameSpan()) return x;
  g.SetScope("context");
  const Value factor = g.Integer(timing.subsampling());
  const Value last_frame = g.Op("Sub", {g.CountRows(layout.features()), g.Integer(1)});
  const Value last_output = g.Op("Mul", {g.Op("Div", {last_frame, factor}), factor});
  const Value end = g.Op("Add", {last_output, g.Integer(span.last + 1)});
  return layout.Gather(x, dim, g.Op("Range", {g.Integer(span.first), end, g.Integer(span.stride)}));
}

Value AddNetwork(OnnxGraph& graph, const Layout& layout, std::string_view name,
                 const Network& network, int subsampling, Value x, int dim) {
  const Wiring wiring = network.empty() ? Wiring::Chain(0, dim) : network.wiring();
  const Timing timing(network.components(), wiring, subsampling);
  x = GatherInput(graph, layout, timing, x, dim);
  if (network.empty()) return x;

  OnnxGraph::Values signals;
  int first = 0;
  for (const Wiring::Input& input : wiring.inputs) {
    signals.push_back(input.dim == dim ? x : graph.Columns(x, first, input.dim));
    first += input.dim;
  }
  const auto take = [&](int signal, const FrameSpan& part) {
    const FrameSpan whole =
        wiring.NodeOf(signal) < 0 ? timing.input() : timing.SpanOf(signal).value_or(part);
    return layout.Take(signals[signal], network.DimOf(signal), whole, part);
  };
  for (int i = 0; i < network.size(); ++i) {
    const Component& component = *network.components()[i];
    const std::string_view type = component.type();
    graph.SetScope(fmt::format("{}/{}_{}", name, i + 1, type.substr(1, type.size() - 2)));
    OnnxGraph::Values taps;
    for (const Timing::Tap& tap : timing.TapsOf(i)) taps.push_back(take(tap.signal, tap.span));
    signals.push_back(InContext(fmt::format("component {} of the {}", i + 1, name),
                                [&] { return layout.Run(component, taps); }));
  }
  return take(wiring.outputs.front().signal, timing.output());
}

/// Run times compute Sigmoid to within about 1e-7, which says nothing of a small value's logarithm.
Value ExactSigmoid(OnnxGraph& graph, const Value& x) {
  const Value odds_against = graph.Op("Exp", {graph.Op("Neg", {x})});
  return graph.Op("Reciprocal", {graph.Op("Add", {odds_against, graph.Float(1)})});
}

/// For each of the features' frames, the nearest of x's.
Value RepeatFrames(OnnxGraph& graph, const Layout& layout, const Value& x, int dim, int factor) {
  graph.SetScope("repetition");
  const Value shifted =
      graph.Op("Add", {graph.NumberRows(layout.features()), graph.Integer((factor - 1) / 2)});
  return layout.Gather(x, dim, graph.Op("Div", {shifted, graph.Integer(factor)}));
}

/// What a program that loads the file must know to feed it.
void AddMetadata(OnnxGraph& graph, const LoadedModel& loaded, int output_period,
                 const OnnxOptions& options) {
  const int ivector_dim = IvectorDim(loaded.model);
  graph.AddMetadata("feature_dim", std::to_string(loaded.check.dim() - ivector_dim));
  if (ivector_dim > 0) graph.AddMetadata("ivector_dim", std::to_string(ivector_dim));
  graph.AddMetadata("frame_subsampling_factor", std::to_string(output_period));
  if (options.feature_config.empty()) return;
  Input input(options.feature_config);
  std::string text;
  for (std::string line; input.ReadLine(line);) text += line + '\n';
  input.Close();
  graph.AddMetadata("feature_config", text);
}

}  // namespace

std::string ExportOnnx(Nnet nnet, const InferenceOptions& options, const OnnxOptions& onnx) {
  LoadedModel loaded(std::move(nnet), options);
  const int inputs = loaded.check.dim();
  Require(inputs > 0, "no component is left to run, so its input has no width");
  const int outputs = loaded.output_dim();
  const bool logs_sigmoid = options.apply_log && !loaded.model.empty() &&
                            loaded.model.last_component().type() == SigmoidComponent::kType;
  if (logs_sigmoid) loaded.model.RemoveLast(1);
  const int factor = loaded.subsampling;
  const Value features = "features";
  OnnxGraph graph({features, "frames", inputs, onnx.has_batch_axis});
  AddMetadata(graph, loaded, options.repeat_frames ? 1 : factor, onnx);
  graph.SetScope("input");
  const Layout layout(graph, features, onnx.has_batch_axis);

  Value x = layout.ToRows(layout.features(), inputs);
  x = AddNetwork(graph, layout, "transform", loaded.transform.network(), 1, x, inputs);
  x = AddNetwork(graph, layout, "model", loaded.model.network(), factor, x,
                 loaded.transform.empty() ? inputs : loaded.transform.output_dim());

  graph.SetScope("scores");
  if (logs_sigmoid) x = ExactSigmoid(graph, x);
  if (options.apply_log)
    x = graph.Op("Log", {graph.Op("Add", {x, graph.Float(kProbabilityFloor)})});
  if (!loaded.log_priors.empty()) {
    const Value priors = graph.Floats(Matrix(1, outputs, loaded.log_priors));
    x = graph.Op("Sub", {x, graph.Op("Mul", {priors, graph.Float(options.prior_scale)})});
  }
  if (factor > 1 && options.repeat_frames) x = RepeatFrames(graph, layout, x, outputs, factor);

  const bool keeps_rate = factor == 1 || options.repeat_frames;
  return graph.Finish(layout.ToPort(x, outputs),
                      {"output", keeps_rate ? "frames" : "steps", outputs, onnx.has_batch_axis});
}

}  // namespace doppio

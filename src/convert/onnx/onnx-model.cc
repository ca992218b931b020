#include "convert/onnx/onnx-model.h"

#include <limits>

#include "cumatrix/scalar-math.h"
#include "convert/onnx/onnx-components.h"
#include "nnet/components/activation.h"
#include "nnet/inference/loaded-model.h"

namespace doppio {
namespace {

using Value = OnnxGraph::Value;

Value AddModel(OnnxGraph& graph, std::string_view name, const Nnet& nnet, Value x) {
  int number = 0;
  for (const auto& component : nnet.components()) {
    const std::string_view type = component->type();
    graph.SetScope(fmt::format("{}/{}_{}", name, ++number, type.substr(1, type.size() - 2)));
    x = InContext(fmt::format("component {} of the {}", number, name),
                  [&] { return AddComponent(graph, *component, x); });
  }
  return x;
}

/// Run times compute Sigmoid to within about 1e-7, which says nothing of a small value's logarithm.
Value ExactSigmoid(OnnxGraph& graph, const Value& x) {
  const Value odds_against = graph.Op("Exp", {graph.Op("Neg", {x})});
  return graph.Op("Reciprocal", {graph.Op("Add", {odds_against, graph.Float(1)})});
}

Value Subsample(OnnxGraph& graph, const Value& x, int factor) {
  graph.SetScope("subsampling");
  const Value zero = graph.Integers({0});
  const Value end = graph.Integers({std::numeric_limits<int64_t>::max()});
  return graph.Op("Slice", {x, zero, end, /*axes=*/zero, graph.Integers({factor})});
}

/// For each of the features' rows, the nearest of x's.
Value RepeatFrames(OnnxGraph& graph, const Value& x, const Value& features, int factor) {
  graph.SetScope("repetition");
  const Value shifted =
      graph.Op("Add", {graph.NumberRows(features), graph.Integer((factor - 1) / 2)});
  return graph.GatherRows(x, graph.Op("Div", {shifted, graph.Integer(factor)}));
}

}  // namespace

std::string ExportOnnx(Nnet nnet, const InferenceOptions& options) {
  LoadedModel loaded(std::move(nnet), options);
  Require(loaded.check.dim() > 0, "no component is left to run, so its input has no width");
  const int outputs = loaded.output_dim();
  const bool logs_sigmoid = options.apply_log && !loaded.model.empty() &&
                            loaded.model.components().back()->type() == SigmoidComponent::kType;
  if (logs_sigmoid) loaded.model.RemoveLast(1);
  const int factor = loaded.subsampling;
  const Value features = "features";
  OnnxGraph graph({.name = features, .rows = "frames", .cols = loaded.check.dim()});

  Value x = AddModel(graph, "transform", loaded.transform, features);
  if (factor > 1) x = Subsample(graph, x, factor);
  x = AddModel(graph, "model", loaded.model, x);

  graph.SetScope("scores");
  if (logs_sigmoid) x = ExactSigmoid(graph, x);
  if (options.apply_log)
    x = graph.Op("Log", {graph.Op("Add", {x, graph.Float(kProbabilityFloor)})});
  if (!loaded.log_priors.empty()) {
    const Value priors = graph.Floats(Matrix(1, outputs, loaded.log_priors));
    x = graph.Op("Sub", {x, graph.Op("Mul", {priors, graph.Float(options.prior_scale)})});
  }
  if (factor > 1 && options.repeat_frames) x = RepeatFrames(graph, x, features, factor);

  const bool keeps_rate = factor == 1 || options.repeat_frames;
  return graph.Finish(x,
                      {.name = "output", .rows = keeps_rate ? "frames" : "steps", .cols = outputs});
}

}  // namespace doppio

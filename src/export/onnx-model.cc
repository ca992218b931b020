#include "export/onnx-model.h"

#include <limits>

#include "cumatrix/scalar-math.h"
#include "export/onnx-components.h"
#include "nnet/scorer.h"

namespace doppio {
namespace {

using Value = OnnxGraph::Value;

Value AddModel(OnnxGraph& graph, std::string_view name, const Nnet& nnet, Value x) {
  int number = 0;
  for (const auto& component : nnet.components()) {
    const std::string_view type = component->type();
    graph.SetScope(fmt::format("{}/{}_{}", name, ++number, type.substr(1, type.size() - 2)));
    x = AddComponent(graph, *component, x);
  }
  return x;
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
  const Scorer scorer(std::move(nnet), options);
  Require(scorer.check.dim() > 0, "the model has no components, so its input has no width");
  const int factor = options.frame_subsampling_factor;
  const Value features = "features";
  OnnxGraph graph({.name = features, .rows = "frames", .cols = scorer.check.dim()});

  Value x = AddModel(graph, "transform", scorer.transform, features);
  if (factor > 1) x = Subsample(graph, x, factor);
  x = AddModel(graph, "model", scorer.model, x);

  graph.SetScope("scores");
  if (options.apply_log)
    x = graph.Op("Log", {graph.Op("Add", {x, graph.Float(kProbabilityFloor)})});
  if (!scorer.log_priors.empty()) {
    const Value priors = graph.Floats(Matrix(1, scorer.output_dim(), scorer.log_priors));
    x = graph.Op("Sub", {x, graph.Op("Mul", {priors, graph.Float(options.prior_scale)})});
  }
  if (factor > 1 && options.repeat_frames) x = RepeatFrames(graph, x, features, factor);

  const bool keeps_rate = factor == 1 || options.repeat_frames;
  return graph.Finish(
      x, {.name = "output", .rows = keeps_rate ? "frames" : "steps", .cols = scorer.output_dim()});
}

}  // namespace doppio

// Each type of component in ONNX's operators. Every value is a matrix with a row for each frame.
#pragma once

#include "convert/onnx/onnx-graph.h"
#include "nnet/component.h"

namespace doppio {

/// Adds the component's forward pass over one utterance, and returns its output. `taps` are as in
/// Pass.
OnnxGraph::Value AddComponent(OnnxGraph& graph, const Component& component,
                              const OnnxGraph::Values& taps);

}  // namespace doppio

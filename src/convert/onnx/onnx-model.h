#pragma once

#include <string>

#include "nnet/inference.h"

namespace doppio {

/// The bytes of an ONNX file that computes what Inference::Run does with these options. Its input
/// is called "features", and its output "output".
std::string ExportOnnx(Nnet nnet, const InferenceOptions& options);

}  // namespace doppio

#pragma once

#include <string>

#include "nnet/inference.h"

namespace doppio {

struct OnnxOptions {
  bool has_batch_axis = false;
  std::string feature_config;  // an rxfilename, whose text goes into the metadata
};

/// The bytes of an ONNX file that computes what Inference does with these options.
std::string ExportOnnx(Nnet nnet, const InferenceOptions& options, const OnnxOptions& onnx = {});

}  // namespace doppio

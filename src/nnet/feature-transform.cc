#include "nnet/feature-transform.h"

#include "base/error.h"

namespace doppio {

Nnet ReadFeatureTransform(const std::string& rxfilename, const Nnet& model) {
  if (rxfilename.empty()) return {};
  Nnet transform = Nnet::Read(rxfilename);
  Require(transform.empty() || model.empty() || transform.output_dim() == model.input_dim(),
          "the feature transform {} gives {} values but the model takes {}", rxfilename,
          transform.output_dim(), model.input_dim());
  return transform;
}

FeatureCheck::FeatureCheck(const Nnet& transform, const Nnet& model)
    : dim_((transform.empty() ? model : transform).input_dim()),
      has_transform_(!transform.empty()) {}

void FeatureCheck::operator()(ConstMatrixView features) const {
  if (dim_ > 0 && features.cols() != dim_) {
    const bool looks_spliced =
        !has_transform_ && features.cols() > 0 && dim_ % features.cols() == 0;
    Fail("frames have {} values but the {} takes {}{}", features.cols(),
         has_transform_ ? "feature transform" : "model", dim_,
         looks_spliced ? ". Is --feature-transform missing?" : "");
  }
  if (const auto bad = FindNonFinite(features)) {
    Fail("frame {}, column {} is {}", bad->row, bad->col, features(bad->row, bad->col));
  }
}

}  // namespace doppio

#include "nnet/input/feature-transform.h"

#include "base/error.h"
#include "base/log.h"
#include "nnet/components/embedding.h"

namespace doppio {
namespace {

/// That of the embedding which reads the features, or 0 if there is none.
int VocabularySize(const Nnet& transform, const Nnet& model) {
  int size = 0;
  std::string_view previous;
  for (const Nnet* nnet : {&transform, &model}) {
    for (const auto& component : nnet->components()) {
      if (const auto* embedding = dynamic_cast<const Embedding*>(component.get())) {
        Require(previous.empty(),
                "an {} takes its ids straight from the features, but here it follows {}",
                Embedding::kType, previous);
        size = embedding->vocabulary_size();
      }
      previous = component->type();
    }
  }
  return size;
}

void CheckIds(ConstMatrixView ids, int vocabulary_size) {
  for (int t = 0; t < ids.rows(); ++t) {
    Require(IsId(ids(t, 0), vocabulary_size),
            "frame {} has the id {}, but the embedding takes whole numbers from 0 to {}", t,
            ids(t, 0), vocabulary_size - 1);
  }
}

}  // namespace

Nnet ChooseFeatureTransform(const std::string& flag, Nnet& model) {
  Nnet transform = model.TakeTransform();
  if (flag != "auto") transform = flag.empty() ? Nnet() : Nnet::Read(flag);
  if (flag == "auto" && !transform.empty())
    Log("Applying the feature transform that the model records");
  Require(transform.empty() || model.empty() || transform.output_dim() == model.input_dim(),
          "the feature transform {} gives {} values but the model takes {}", flag,
          transform.output_dim(), model.input_dim());
  return transform;
}

FeatureCheck::FeatureCheck(const Nnet& transform, const Nnet& model)
    : dim_((transform.empty() ? model : transform).input_dim()),
      transformed_dim_(transform.output_dim()),
      vocabulary_size_(VocabularySize(transform, model)) {}

void FeatureCheck::operator()(ConstMatrixView features) const {
  if (dim_ > 0 && features.cols() != dim_) {
    const bool has_transform = transformed_dim_ > 0;
    const bool looks_spliced = !has_transform && features.cols() > 0 && dim_ % features.cols() == 0;
    const bool looks_transformed = has_transform && features.cols() == transformed_dim_;
    Fail("frames have {} values but the {} takes {}{}", features.cols(),
         has_transform ? "feature transform" : "model", dim_,
         looks_spliced       ? ". Is --feature-transform missing?"
         : looks_transformed ? ". If they have been through it already, give --feature-transform=''"
                             : "");
  }
  if (vocabulary_size_ > 0) CheckIds(features, vocabulary_size_);
  if (const auto bad = FindNonFinite(features)) {
    Fail("frame {}, column {} is {}", bad->row, bad->col, features(bad->row, bad->col));
  }
}

}  // namespace doppio

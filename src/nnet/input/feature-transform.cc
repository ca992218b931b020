#include "nnet/input/feature-transform.h"

#include "base/error.h"
#include "base/log.h"
#include "nnet/components/embedding.h"
#include "nnet/model/network.h"

namespace doppio {
namespace {

/// That of the embedding which reads the features, or 0 if there is none.
int VocabularySize(const Nnet& transform, const Nnet& model) {
  int size = 0;
  for (const Nnet* nnet : {&transform, &model}) {
    const Network& network = nnet->network();
    for (int i = 0; i < network.size(); ++i) {
      const auto* embedding = dynamic_cast<const Embedding*>(network.components()[i].get());
      if (embedding == nullptr) continue;
      const Component* before = network.MakerOf(network.wiring().nodes[i].from.front().signal);
      if (before == nullptr && nnet == &model && !transform.empty())
        before = &transform.last_component();
      Require(before == nullptr && network.wiring().inputs.size() == 1,
              "an {} takes its ids straight from the features, but here it follows {}",
              Embedding::kType, before != nullptr ? before->type() : "one of several inputs");
      size = std::min(embedding->vocabulary_size(), size > 0 ? size : embedding->vocabulary_size());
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
  InContext(flag, [&] { transform.network().RequirePlainChain("a feature transform"); });
  if (flag == "auto" && !transform.empty())
    Log("Applying the feature transform that the model records");
  Require(transform.empty() || model.empty() || transform.output_dim() == model.input_dim(),
          "the feature transform {} gives {} values but the model takes {}{}", flag,
          transform.output_dim(), model.input_dim(),
          model.network().wiring().inputs.size() > 1
              ? ". A transform must cover all inputs, i-vectors too"
              : "");
  return transform;
}

int IvectorDim(const Nnet& model) {
  const std::vector<Wiring::Input>& inputs = model.network().wiring().inputs;
  return inputs.size() > 1 && inputs.back().name == "ivector" ? inputs.back().dim : 0;
}

FeatureCheck::FeatureCheck(const Nnet& transform, const Nnet& model, bool has_ivector_table)
    : dim_((transform.empty() ? model : transform).input_dim() -
           (has_ivector_table ? IvectorDim(model) : 0)),
      ivector_dim_(has_ivector_table ? 0 : IvectorDim(model)),
      transformed_dim_(transform.output_dim()),
      vocabulary_size_(VocabularySize(transform, model)) {}

void FeatureCheck::operator()(ConstMatrixView features) const {
  if (dim_ > 0 && features.cols() != dim_) {
    Require(ivector_dim_ == 0 || features.cols() + ivector_dim_ != dim_,
            "the model takes an i-vector of {} values beside each frame's {}. Give nnet-forward "
            "--ivectors or --online-ivectors, or append the i-vector to each frame",
            ivector_dim_, features.cols());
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

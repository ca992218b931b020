#include "nnet/model/conversions.h"

#include <algorithm>

#include "nnet/components/linear-transform.h"
#include "nnet/components/parallel.h"
#include "nnet/components/rbm.h"
#include "nnet/components/shift-and-scale.h"

namespace doppio {

Nnet NnetFromShiftAndScale(ConstVectorView shift, ConstVectorView scale, float learn_rate_coef) {
  Components components;
  components.push_back(MakeColumnComponent<AddShift>(shift, learn_rate_coef));
  components.push_back(MakeColumnComponent<Rescale>(scale, learn_rate_coef));
  return Nnet(Network(std::move(components)));
}

Nnet NnetFromMatrix(const Matrix& matrix) {
  Require(!matrix.empty(), "the matrix is empty");
  auto linear = std::make_unique<LinearTransform>(Dims{matrix.cols(), matrix.rows()});
  linear->weights().Assign(matrix);
  Components components;
  components.push_back(std::move(linear));
  return Nnet(Network(std::move(components)));
}

Nnet NnetFromRbm(const Nnet& rbm) {
  return Nnet(Network(Rbm::TheOneIn(rbm.components()).AsLayer()));
}

Nnet TakeNested(Nnet nnet, std::optional<int> index, int nested) {
  const ComponentList all = nnet.components();
  const auto first = std::ranges::find(all, ParallelComponent::kType, &Component::type);
  const int at = index.value_or(static_cast<int>(first - all.begin()));
  auto* parallel =
      at >= 0 && at < nnet.size() ? dynamic_cast<ParallelComponent*>(all[at].get()) : nullptr;
  if (parallel != nullptr) return Nnet(Network(std::move(*parallel).TakeNested(nested)));
  if (index) Fail("component {} is no {}", at + 1, ParallelComponent::kType);
  Fail("the model has no {}", ParallelComponent::kType);
}

}  // namespace doppio

#include "nnet/plan/fusion.h"

#include "nnet/components/parametric-relu.h"

namespace doppio {

bool IsPlainRelu(const Plan& plan, int i) {
  const auto* relu = plan.As<ParametricReluComponent>(i);
  return relu != nullptr && relu->is_fixed();
}

int ReluBefore(const Plan& plan, int i) {
  const int before = plan.nodes()[i].taps.front().signal;
  return IsPlainRelu(plan, before) && plan.SoleReader(before) == i ? before : kNone;
}

}  // namespace doppio

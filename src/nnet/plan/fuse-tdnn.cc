#include "cumatrix/multiply-then.h"
#include "nnet/components/batch-norm.h"
#include "nnet/components/tdnn.h"
#include "nnet/plan/fusion.h"
#include "nnet/plan/plan-runner.h"

namespace doppio {
namespace {

void FuseProducts(Plan& plan, Tdnn* tdnn, int i) {
  const bool rectifies = IsPlainRelu(plan, plan.SoleReader(i));
  const int last = rectifies ? plan.SoleReader(i) : i;
  const int after = SoleReaderAs<BatchNormComponent>(plan, last);
  auto* norm = plan.As<BatchNormComponent>(after);
  if (rectifies) plan.node(last).forward = {};
  PlanStep& step = plan.node(i).forward;
  step.writes = {{last, Format::kAny}};
  step.run = [=](PlanRunner& runner) {
    const auto run = [&](auto epilogue) {
      epilogue.bias = tdnn->bias();
      epilogue.rectifies = rectifies;
      epilogue.y = runner.View(last);
      SumProductsThen(runner.device(), tdnn->PrepareProducts(runner.ForwardPass(i)), epilogue,
                      runner.scratch());
    };
    const bool sums = norm != nullptr && norm->UsesBatch(runner.ForwardPass(after));
    sums ? run(norm->MomentsOp(runner.ForwardPass(after))) : run(AddPlaced());
  };
}

}  // namespace

void FuseTdnnLayers(Plan& plan) {
  for (int i = 0; i < plan.size(); ++i) {
    if (auto* tdnn = plan.As<Tdnn>(i)) FuseProducts(plan, tdnn, i);
  }
}

}  // namespace doppio

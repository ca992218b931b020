#include <memory>

#include "cumatrix/ops/layer-norm-block.h"
#include "nnet/components/dropout.h"
#include "nnet/components/layer-norm.h"
#include "nnet/plan/fusion.h"
#include "nnet/plan/plan-runner.h"

namespace doppio {
namespace {

/// What the backward step leaves for the update. Empty if the layer is frozen.
struct GradientTerms {
  CuMatrix of_gain;
  CuMatrix of_bias;
};

MatrixView UsedRows(CuMatrix& terms, const Pass& pass) {
  if (terms.rows() == 0) return {};
  return terms.view().RowRange(
      0, DiffLayerNormBlock::RowsOfTerms(pass.device.is_gpu(), pass.in.rows()));
}

void FuseLayerNorm(Plan& plan, LayerNormComponent* norm, int i) {
  PlanNode& node = plan.node(i);
  const int after = SoleReaderAs<DropoutComponent>(plan, i);
  const auto* dropout = plan.As<DropoutComponent>(after);
  const int last = dropout != nullptr ? after : i;
  const auto mask_of = [=](PlanRunner& runner) {
    return dropout != nullptr ? dropout->MaskOf(runner.ForwardPass(after)) : DropoutMask();
  };

  if (dropout != nullptr) node.forward.writes = std::exchange(plan.node(after).forward, {}).writes;
  node.forward.run = [=](PlanRunner& runner) {
    LayerNormBlock op{norm->ForwardOp(runner.ForwardPass(i)), mask_of(runner),
                      runner.plan().signals()[last].floats_are_read};
    op.norm.y = runner.View(last);
    runner.device().Run(op);
  };
  if (node.taps.front().diff == kNone) return;

  // The dropout's derivative is taken in place.
  if (dropout != nullptr) {
    plan.node(after).backward = {};
    node.diff = plan.node(after).diff;
    node.backward.reads.push_back({node.diff, Format::kFloats});
  }
  const int relu = ReluBefore(plan, i);
  if (relu != kNone) node.backward.writes = std::exchange(plan.node(relu).backward, {}).writes;
  const auto terms = std::make_shared<GradientTerms>();
  node.backward.run = [=, in_diff = node.backward.writes.front().signal](PlanRunner& runner) {
    const Pass pass = runner.BackwardPass(i);
    DiffLayerNormBlock op{pass.out_diff,
                          mask_of(runner),
                          norm->BackwardOp(pass),
                          relu != kNone,
                          UsedRows(terms->of_gain, pass),
                          UsedRows(terms->of_bias, pass),
                          runner.plan().signals()[in_diff].floats_are_read};
    op.norm.x_diff = runner.View(in_diff);
    runner.device().Run(op);
  };
  if (!node.update.run) return;
  node.reserve = [=](Device& device, const Capacity& capacity) {
    const int count = DiffLayerNormBlock::RowsOfTerms(device.is_gpu(), capacity.rows);
    *terms = {CuMatrix(device, count, norm->input_dim()),
              CuMatrix(device, count, norm->input_dim())};
  };
  node.update.run = [=](PlanRunner& runner) {
    const Pass pass = runner.ForwardPass(i);
    norm->StepAlongTerms(runner.optimizer(), UsedRows(terms->of_gain, pass),
                         UsedRows(terms->of_bias, pass));
  };
}

}  // namespace

void FuseLayerNorms(Plan& plan) {
  for (int i = 0; i < plan.size(); ++i) {
    if (auto* norm = plan.As<LayerNormComponent>(i)) FuseLayerNorm(plan, norm, i);
  }
}

}  // namespace doppio

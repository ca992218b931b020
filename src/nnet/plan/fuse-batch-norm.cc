// Forward, a batch norm takes the dropout and the bypass after it. Backward, the products above it
// take the sums that it needs, and it takes the dropout, the ReLU before it and that one's bias.
// Each part is optional.
#include <set>

#include "nnet/components/batch-norm.h"
#include "nnet/components/dropout.h"
#include "nnet/components/routing.h"
#include "nnet/plan/diff-terms.h"
#include "nnet/plan/fusion.h"

namespace doppio {
namespace {

class BatchNormFusion {
 public:
  explicit BatchNormFusion(Plan& plan) : plan_(plan) {}

  void Run() {
    for (int i = 0; i < plan_.size(); ++i) {
      auto* norm = plan_.As<BatchNormComponent>(i);
      if (norm == nullptr) continue;
      FuseNormForward(norm, i);
      if (plan_.node(i).diff != kNone) FuseNormBackward(norm, i);
    }
  }

 private:
  /// Whether a Tdnn's products take the sums for the norm at node i.
  bool FollowsTdnn(int i) const {
    const int first = ReluBefore(plan_, i) != kNone ? ReluBefore(plan_, i) : i;
    const int below = plan_.node(first).taps.front().signal;
    return plan_.As<Tdnn>(below) != nullptr && plan_.SoleReader(below) == first;
  }

  /// The sum of which node i is a term with a scale of 1, if nothing else reads it.
  int SumAfter(int i) const {
    const int after = SoleReaderAs<SumComponent>(plan_, i);
    if (after == kNone) return kNone;
    return plan_.As<SumComponent>(after)->scales()[plan_.node(i).readers.front().tap] == 1 ? after
                                                                                           : kNone;
  }

  /// Node i, or the dropout after it.
  int WithDropout(int i) const {
    const int after = SoleReaderAs<DropoutComponent>(plan_, i);
    return after != kNone ? after : i;
  }

  static DropoutMask MaskAt(PlanRunner& runner, int i) {
    const auto* dropout = runner.plan().As<DropoutComponent>(i);
    return dropout != nullptr ? dropout->MaskOf(runner.ForwardPass(i)) : DropoutMask();
  }

  void FuseNormForward(BatchNormComponent* norm, int i) {
    const int dropout = WithDropout(i);
    PlanStep step = std::exchange(plan_.node(i).forward, {});
    plan_.node(dropout).forward = {};

    int last = dropout;
    Tap bypass{kNone};
    float bypass_scale = 0;
    int take = 1;
    if (const int sum = SumAfter(dropout);
        sum != kNone && plan_.node(sum).taps.size() == 2 && taken_forward_.insert(sum).second) {
      const int other = 1 - plan_.node(dropout).readers.front().tap;
      last = sum;
      bypass = plan_.node(sum).taps[other];
      bypass_scale = plan_.As<SumComponent>(sum)->scales()[other];
      if (SubsamplesBypass(plan_, bypass.signal)) {
        PlanNode& subsample = plan_.node(bypass.signal);
        subsample.forward = {};
        take = subsample.component->subsampling();
        bypass = subsample.taps.front();
      }
      step.reads.push_back({bypass.signal, Format::kAny});
    }
    step.writes = {{last, Format::kAny}};
    step.run = [=, has_moments = FollowsTdnn(i)](PlanRunner& runner) {
      const Pass pass = runner.ForwardPass(i);
      if (!has_moments && norm->UsesBatch(pass)) runner.device().Run(norm->MomentsOp(pass));
      norm->SettleMoments(pass);
      BatchNorm op = norm->NormaliseOp(pass);
      op.dropout = MaskAt(runner, dropout);
      op.bypass_scale = bypass_scale;
      if (bypass.signal != kNone)
        op.bypass = {runner.View(bypass), 0, {.streams = runner.batch_streams(), .take = take}};
      op.y = runner.View(last);
      runner.device().Run(op);
    };
    plan_.node(last).forward = std::move(step);
  }

  /// Lets the products that make node `top`'s derivative take the sums for the norm at node i.
  bool FuseDiffSums(BatchNormComponent* norm, int i, int top) {
    const DiffTerms terms = TermsOf(plan_, top);
    if (terms.products.empty() || terms.addends.size() > 1 || !taken_backward_.insert(top).second)
      return false;
    plan_.node(top).sum.run = [=](PlanRunner& runner) {
      terms.Run(runner, norm->DiffSumsOp(runner.BackwardPass(i)));
    };
    return true;
  }

  void FuseNormBackward(BatchNormComponent* norm, int i) {
    const int dropout = WithDropout(i);
    PlanStep step = std::exchange(plan_.node(i).backward, {});
    plan_.node(dropout).backward = {};

    // A term of a sum has the sum's derivative, and needs no copy of it.
    const int top = SumAfter(dropout) != kNone ? SumAfter(dropout) : dropout;
    if (top != dropout) plan_.node(dropout).sum = {};
    plan_.node(i).diff = plan_.node(top).diff;
    step.reads.push_back(
        {plan_.node(i).diff, Format::kFactor});  // so that the norm has packed inputs
    const bool has_sums = !plan_.node(dropout).component->is_random() && FuseDiffSums(norm, i, top);

    const int relu = ReluBefore(plan_, i);
    if (relu != kNone) plan_.node(relu).backward = {};
    const int first = relu != kNone ? relu : i;
    const Tap& source = plan_.node(first).taps.front();
    step.writes = {{source.diff, Format::kAny}};
    step.run = [=, in_diff = source.diff](PlanRunner& runner) {
      const Pass pass = runner.BackwardPass(i);
      if (!has_sums && norm->UsesBatch(pass)) {
        SumNormDiffs sums = norm->DiffSumsOp(pass);
        sums.dropout = MaskAt(runner, dropout);
        runner.device().Run(sums);
      }
      norm->SettleDiffs(pass);
      DiffBatchNorm op = norm->DiffOp(pass);
      op.dropout = MaskAt(runner, dropout);
      op.follows_relu = relu != kNone;
      op.x_diff = runner.View(in_diff);
      runner.device().Run(op);
    };
    plan_.node(i).backward = std::move(step);
    if (plan_.SoleReader(source.signal) == first) FuseBiasGradient(norm, i, source.signal);
  }

  /// The norm at node i has summed the derivative of the Tdnn at node `below` already.
  void FuseBiasGradient(BatchNormComponent* norm, int i, int below) {
    auto* tdnn = plan_.As<Tdnn>(below);
    if (tdnn == nullptr || !tdnn->is_trainable()) return;
    plan_.node(below).update.run = [=](PlanRunner& runner) {
      const MatrixView sums = norm->DiffOp(runner.BackwardPass(i)).block_sums;
      tdnn->Gradient(runner.BackwardPass(below), runner.optimizer(),
                     sums.ColRange(0, tdnn->output_dim()));
    };
  }

  Plan& plan_;
  std::set<int> taken_forward_;  // nodes with a step that serves one norm, and can't serve another
  std::set<int> taken_backward_;
};

}  // namespace

void FuseBatchNorms(Plan& plan) { BatchNormFusion(plan).Run(); }

}  // namespace doppio

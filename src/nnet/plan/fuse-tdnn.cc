// A TDNN-F layer is Tdnn, Tdnn, ReLU, batch norm, dropout and a sum with its input. It becomes:
//
//   forward    the products down to the bottleneck
//              the products up, with bias, ReLU and the batch's sums
//              normalisation, dropout and bypass
//   backward   the products of the layer above, with its bypass and the sums that the norm needs
//              the derivative of dropout, norm and ReLU, with the bias's gradient
//              the products down to the bottleneck
//
// Each part is optional. Backward, a signal pulls its derivative from its readers, so that all
// their terms meet in one op.
#include <algorithm>
#include <set>

#include "cumatrix/multiply-then.h"
#include "nnet/components/batch-norm.h"
#include "nnet/components/dropout.h"
#include "nnet/components/routing.h"
#include "nnet/components/tdnn.h"
#include "nnet/plan/fusion.h"
#include "nnet/plan/plain-steps.h"
#include "nnet/plan/plan-runner.h"

namespace doppio {
namespace {

/// The terms of a signal's derivative.
struct DiffTerms {
  int diff;
  std::vector<Reader> products;  // taps of Tdnns
  std::vector<Addend> addends;
  bool has_routing = false;  // a sum or a Subsample is among its readers

  ProductSum Products(PlanRunner& runner) const {
    const MixedView whole = runner.View(diff);
    ProductSum sum{whole.rows(), whole.cols()};
    for (const auto [reader, k] : products) {
      const PlanNode& node = runner.plan().nodes()[reader];
      sum.terms.push_back({runner.View(node.diff), runner.plan().As<Tdnn>(reader)->WeightsOf(k),
                           runner.FirstRow(node.taps[k].span, diff)});
    }
    return sum;
  }

  /// Runs the products with an epilogue that adds the first addend, and writes the derivative.
  template <typename Epilogue>
  void Run(PlanRunner& runner, Epilogue epilogue) const {
    epilogue.y = runner.View(diff);
    if (!addends.empty()) {
      epilogue.beta = addends.front().scale;
      epilogue.other = addends.front().Place(runner, diff);
    }
    SumProductsThen(runner.device(), Products(runner), epilogue, runner.scratch());
    if (addends.size() > 1)
      AddAddends(runner, std::span(addends).subspan(1), diff, /*overwrites=*/false);
  }
};

class TdnnFusion {
 public:
  explicit TdnnFusion(Plan& plan) : plan_(plan) {}

  void Run() {
    for (int i = 0; i < plan_.size(); ++i) {
      if (auto* tdnn = plan_.As<Tdnn>(i)) FuseProducts(tdnn, i);
      if (plan_.node(i).diff != kNone) PullDerivative(i);
    }
    for (int i = 0; i < plan_.size(); ++i) {
      auto* norm = plan_.As<BatchNormComponent>(i);
      if (norm == nullptr) continue;
      FuseNormForward(norm, i);
      if (plan_.node(i).diff != kNone) FuseNormBackward(norm, i);
    }
  }

 private:
  /// The products take the bias, any ReLU and any batch norm's sums.
  void FuseProducts(Tdnn* tdnn, int i) {
    const bool rectifies = IsPlainRelu(plan_, plan_.SoleReader(i));
    const int last = rectifies ? plan_.SoleReader(i) : i;
    const int after = SoleReaderAs<BatchNormComponent>(plan_, last);
    auto* norm = plan_.As<BatchNormComponent>(after);
    if (rectifies) plan_.node(last).forward = {};
    if (norm != nullptr) has_moments_.insert(after);
    PlanStep& step = plan_.node(i).forward;
    step.writes = {{last, Format::kAny}};
    step.run = [=](PlanRunner& runner) {
      const auto run = [&](auto epilogue) {
        epilogue.bias = tdnn->bias();
        epilogue.rectifies = rectifies;
        epilogue.y = runner.View(last);
        SumProductsThen(runner.device(), tdnn->Products(runner.ForwardPass(i)), epilogue,
                        runner.scratch());
      };
      const bool sums = norm != nullptr && norm->UsesBatch(runner.ForwardPass(after));
      sums ? run(norm->MomentsOp(runner.ForwardPass(after))) : run(AddPlaced());
    };
  }

  DiffTerms TermsOf(int i) const {
    DiffTerms terms{plan_.node(i).diff};
    for (const Reader reader : plan_.node(i).readers) {
      const PlanNode& node = plan_.node(reader.node);
      if (plan_.As<Tdnn>(reader.node) != nullptr) {
        terms.products.push_back(reader);
      } else if (IsRouting(reader.node)) {
        terms.addends.push_back(AddendFrom(reader));
        terms.has_routing = true;
      } else {
        terms.addends.push_back({node.taps[reader.tap].diff, node.taps[reader.tap].span});
      }
    }
    return terms;
  }

  bool IsRouting(int i) const {
    return plan_.As<SumComponent>(i) != nullptr || plan_.As<Subsample>(i) != nullptr;
  }

  /// Whether node i only lowers the frame rate of a bypass.
  bool SubsamplesBypass(int i) const {
    return plan_.As<Subsample>(i) != nullptr && SoleReaderAs<SumComponent>(plan_, i) != kNone;
  }

  /// For a reader that IsRouting().
  Addend AddendFrom(Reader reader) const {
    const PlanNode& node = plan_.node(reader.node);
    Addend addend{node.diff};
    if (SubsamplesBypass(reader.node)) addend = AddendFrom(node.readers.front());
    if (const auto* sum = plan_.As<SumComponent>(reader.node))
      addend.scale = sum->scales()[reader.tap];
    addend.span = node.taps[reader.tap].span;
    addend.spread = node.component->subsampling();
    return addend;
  }

  /// Tdnns and routing nodes lose their backward steps to the signals that they read.
  void PullDerivative(int i) {
    PlanNode& node = plan_.node(i);
    if (plan_.As<Tdnn>(i) != nullptr || IsRouting(i)) node.backward = {};
    if (SubsamplesBypass(i)) return;
    const DiffTerms terms = TermsOf(i);
    if (terms.products.empty() && !terms.has_routing) return;
    node.sum = SumStep(plan_, i, terms.addends);
    if (terms.products.empty()) return;
    for (const Reader reader : terms.products) {
      PlanNode& above = plan_.node(reader.node);
      node.sum.reads.push_back({above.diff, Format::kFactor});
      if (above.update_after == kNone) above.update_after = i;  // the lowest comes last
    }
    node.sum.node = terms.products.front().node;
    node.sum.run = [terms](PlanRunner& runner) { terms.Run(runner, AddPlaced()); };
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
      if (SubsamplesBypass(bypass.signal)) {
        PlanNode& subsample = plan_.node(bypass.signal);
        subsample.forward = {};
        take = subsample.component->subsampling();
        bypass = subsample.taps.front();
      }
      step.reads.push_back({bypass.signal, Format::kAny});
    }
    step.writes = {{last, Format::kAny}};
    step.run = [=, has_moments = has_moments_.contains(i)](PlanRunner& runner) {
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
    const DiffTerms terms = TermsOf(top);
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
    step.reads.push_back({plan_.node(i).diff, Format::kFactor});  // for the short way of row blocks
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
  std::set<int> has_moments_;    // norms whose sums a product takes
  std::set<int> taken_forward_;  // nodes with a step that serves one norm, and can't serve another
  std::set<int> taken_backward_;
};

}  // namespace

void FuseTdnnLayers(Plan& plan) { TdnnFusion(plan).Run(); }

}  // namespace doppio

#include "cumatrix/ops/diff-lfmmi.h"

#include "cumatrix/cpu/loops.h"

namespace doppio {
namespace {

void RunRow(const DiffLfMmi& op, int r) {
  const CpuTeam team;
  const MixedView& diff = op.diff;
  const auto store = [&](const auto& value) {
    if (diff.has_floats())
      return team.ForEach(diff.cols(), [&](int c) { diff.Store(r, c, value(c)); });
    team.ForEach(diff.cols(), [&](int c) { diff.rounded()(r, c).bits = ToBf16(value(c)).bits; });
  };
  const float weight = op.numerator.frames[r].weight;
  if (weight == 0) return store([](int /*c*/) { return 0.0F; });

  float* gaps = op.denominator.scratch.posteriors.Row(r).data();
  for (const auto [pdf, posterior] : op.numerator.Entries(r)) gaps[pdf] -= posterior;
  const LfMmiOutputs& y = op.denominator.y;
  const auto excess = [&](int c) { return DiffLfMmi::Excess(y(r, c)); };
  op.AddLoss(r, team.Sum(y.cols(), [&](int c) { return excess(c) * excess(c); }));
  store([&](int c) { return op.Derivative(weight, gaps[c], excess(c)); });
}

}  // namespace

void DiffLfMmi::RunCpu() const {
  ParallelFor(*this, denominator.y.rows(), Cost().flops,
              [](const DiffLfMmi& op, int r) { RunRow(op, r); });
}

}  // namespace doppio

#include "nnet/plan/backward-pass.h"

#include <algorithm>

#include "nnet/plan/fusion.h"

namespace doppio {

BackwardPass::BackwardPass(ForwardPass& forward, int top, bool top_is_in_place)
    : forward_(forward),
      top_(top),
      top_is_in_place_(top_is_in_place),
      lowest_trainable_(std::ranges::find_if(forward.components(), &Component::is_trainable) -
                        forward.components().begin()),
      diffs_(top + 1) {}

void BackwardPass::Reserve(bool to_input) {
  const int capacity = forward_.capacity();
  std::ranges::generate(diffs_, [] { return MixedMatrix(); });
  for (int i = to_input ? 0 : std::min(lowest_trainable_ + 1, top_); i <= top_; ++i) {
    const int dim = forward_.Signal(i, 0).cols();
    if (i < top_ || !top_is_in_place_) {
      diffs_[i] = MixedMatrix(forward_.device(), capacity, dim, forward_.Rounds(i - 1));
    } else if (forward_.Rounds(i - 1)) {
      rounded_top_ = BasicCuMatrix<Bf16>(forward_.device(), capacity, dim);
    }
  }
}

MixedView BackwardPass::Diff(int i, int rows) {
  if (i < top_ || !top_is_in_place_) return diffs_[i].view().RowRange(0, rows);
  return MixedView(forward_.Signal(i, rows), rounded_top_).RowRange(0, rows);
}

Pass BackwardPass::PassOf(int i, int rows, const BatchContext& batch, bool with_in_diff) {
  Pass pass = forward_.PassOf(i, rows, batch);
  pass.out_diff = Diff(i + 1, rows);
  if (with_in_diff) pass.in_diff = Diff(i, rows);
  return pass;
}

template <typename Passed>
void BackwardPass::Descend(int rows, const BatchContext& batch, bool to_input,
                           const Passed& passed) {
  // The lowest component whose input needs a derivative.
  const int lowest = to_input ? 0 : lowest_trainable_ + 1;
  for (int i = top_ - 1; i >= std::min(lowest, lowest_trainable_);) {
    Component& component = *forward_.components()[i];
    const InLayer layer = forward_.Enter(i, Phase::kBackward);
    const Pass pass = PassOf(i, rows, batch, i >= lowest);
    component.BeginBackward(pass);
    const bool is_fused = forward_.fuses() && i > lowest &&
                          BackpropagateFused(forward_.components().first(i + 1), pass,
                                             PassOf(i - 1, rows, batch, true));
    if (!is_fused && i >= lowest) component.Backpropagate(pass);
    passed(i);
    i -= is_fused ? 2 : 1;
  }
}

void BackwardPass::Update(int i, int rows, const BatchContext& batch, Optimizer& optimizer) {
  const InLayer layer = forward_.Enter(i, Phase::kUpdate);
  forward_.components()[i]->Gradient(PassOf(i, rows, batch, false), optimizer);
}

void BackwardPass::Run(int rows, const BatchContext& batch, Optimizer& optimizer) {
  Descend(rows, batch, /*to_input=*/false, [&](int i) {
    if (i == lowest_trainable_) return Update(i, rows, batch, optimizer);
    if (!forward_.components()[i]->is_trainable()) return;
    // Nothing below needs this update, so it runs beside the rest of the backward pass.
    forward_.device().Beside([&] { Update(i, rows, batch, optimizer); });
  });
}

void BackwardPass::RunDerivatives(int rows, const BatchContext& batch, bool to_input) {
  Descend(rows, batch, to_input, [](int /*i*/) {});
}

void BackwardPass::RunUpdates(int rows, const BatchContext& batch, Optimizer& optimizer) {
  for (int i = top_ - 1; i >= lowest_trainable_; --i) {
    if (forward_.components()[i]->is_trainable()) Update(i, rows, batch, optimizer);
  }
}

}  // namespace doppio

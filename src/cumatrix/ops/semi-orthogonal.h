// Keeps a factor M of a TDNN-F layer semi-orthogonal (Povey et al., 2018).
#pragma once

#include "cumatrix/ops/op.h"

namespace doppio {

/// With p = M M', subtracting q M from M moves p towards a multiple of the identity, a^2 I. The
/// scale floats: a^2 = tr(p p') / tr(p), and q = (p - a^2 I) / (2 a^2). That converges fast when p
/// is close, and can overshoot when it is not, so q is then a half or a quarter of that.
struct OrthogonalCorrection {
  ConstMatrixView p;
  ConstVectorView row_squares;  // of p, from SumSquares
  MixedView q;

  std::string_view name() const { return "OrthogonalCorrection"; }
  void Check() const {
    Require(p.rows() == p.cols(), "p must be square, but is {} x {}", p.rows(), p.cols());
    RequireOnePerRow("row_squares", row_squares.size(), "p", p);
    RequireSameShape("p", p, "q", q);
  }
  OpCost Cost() const { return {.flops = 4 * p.size(), .bytes = p.bytes() + q.stored_bytes()}; }
  template <typename Team>
  DOPPIO_HOST_DEVICE void Row(Team team, int r) const {
    const int n = p.rows();
    const float trace = team.Sum(n, [&](int i) { return p(i, i); });
    const float squares = team.Sum(n, [&](int i) { return row_squares[i]; });
    const float spread = squares * n / (trace * trace);  // 1 at the goal
    const float speed = spread > 1.1F ? 0.125F : spread > 1.02F ? 0.25F : 0.5F;
    const float inverse = squares > 0 ? trace / squares : 0;
    team.ForEach(n, [&](int c) { q.Store(r, c, speed * (inverse * p(r, c) - (r == c ? 1 : 0))); });
  }
  void RunCpu() const;
  void RunCuda(CudaStream& stream) const;
};

}  // namespace doppio

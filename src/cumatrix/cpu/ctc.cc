// The sums over CTC's paths, on copies of a frame's states that suit the vector lanes: in order,
// and with two of padding in front.
#include "cumatrix/ops/ctc.h"

#include <vector>

#include "cumatrix/cpu/loops.h"

namespace doppio {
namespace {

void SumPaths(const CtcPaths& op, int job) {
  const CtcTrellis trellis = op.Trellis(job / 2, job % 2 == 1);
  if (!trellis.is_reverse) op.Link(CpuTeam(), trellis);
  const MatrixView sums = trellis.is_reverse ? op.from_end : op.from_start;
  const int states = trellis.states();

  thread_local std::vector<float> memory;
  thread_local std::vector<int> labels;
  memory.assign(size_t{4} * (states + 2), kLogOfZero);
  labels.resize(states);
  const MatrixView rows(memory.data() + 2, 4, states, states + 2);
  float* before = &rows(0, 0);
  float* now = &rows(1, 0);
  float* posteriors = &rows(2, 0);
  float* skip_scores = &rows(3, 0);
  for (int i = 0; i < states; ++i) {
    labels[i] = trellis.Label(i);
    if (trellis.Skips(i)) skip_scores[i] = 0;
  }
  before[0] = 0;
  for (int n = 0; n < trellis.steps; ++n) {
    const int r = trellis.Row(n);
    for (int i = 0; i < states; ++i) posteriors[i] = op.y(r, labels[i]);
    CpuTeam().ForEach(states, [=](int i) {
      now[i] = LogSum(before[i], before[i - 1], before[i - 2] + skip_scores[i]) +
               CtcPaths::Score(posteriors[i]);
    });
    trellis.is_reverse ? std::reverse_copy(now, now + states, &sums(r, 0))
                       : std::copy_n(now, states, &sums(r, 0));
    std::swap(before, now);
  }
}

}  // namespace

void CtcPaths::RunCpu() const {
  ParallelFor(*this, shape().rows(), Cost().flops,
              [](const CtcPaths& op, int job) { SumPaths(op, job); });
}

void DiffCtc::RunCpu() const { ForEachRow(from_start, *this); }

}  // namespace doppio

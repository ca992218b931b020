// The CPU's loop for the ops of row blocks (see ops/row-blocks.h).
#include <array>

#include "cumatrix/cpu/philox.h"
#include "cumatrix/ops/batch-norm.h"

namespace doppio {
namespace {

/// A task is one block of rows by a strip of this many columns. A row of it is widened to floats
/// first, so that the arithmetic is the same loop for every format.
constexpr int kStrip = 256;
using Strip = std::array<float, kStrip>;

void Load(const PlacedRows& input, int r, Range columns, Strip& to) {
  const int row = input.RowFor(r);
  if (row < 0) {
    CpuTeam().ForEach(columns.count, [&](int i) { to[i] = 0; });
  } else if (input.matrix.has_rounded()) {
    const Bf16* from = &input.matrix.rounded()(row, columns.first);
    CpuTeam().ForEach(columns.count, [&](int i) { to[i] = ToFloat(from[i]); });
  } else {
    const float* from = &input.matrix(row, columns.first);
    CpuTeam().ForEach(columns.count, [&](int i) { to[i] = from[i]; });
  }
}

void Store(const Strip& from, const MixedView& y, int r, Range columns) {
  if (y.has_floats()) {
    float* to = &y(r, columns.first);
    CpuTeam().ForEach(columns.count, [&](int i) { to[i] = from[i]; });
  }
  if (y.has_rounded()) {
    Bf16* to = &y.rounded()(r, columns.first);
    CpuTeam().ForEach(columns.count, [&](int i) { to[i].bits = ToBf16(from[i]).bits; });
  }
}

void Draw(const DropoutMask& dropout, int r, Range columns, Strip& keep) {
  for (int first = 0; first < columns.count; first += kPhiloxNumbers) {
    const auto random = Philox(dropout.key, dropout.Sequence(r), columns.first + first);
    CpuTeam().ForEach(kPhiloxNumbers, [&](int i) { keep[first + i] = dropout.Factor(random[i]); });
  }
}

template <typename Op>
void MapStrip(const Op& op, const BlockOperands& m, int block, Range columns) {
  std::array<Strip, 3> x{};
  std::array<Strip, 2> sums{};
  Strip y;
  Strip keep;
  keep.fill(1);
  std::array<decltype(op.ColumnAt(0)), kStrip> of_columns;
  for (int i = 0; i < columns.count; ++i) of_columns[i] = op.ColumnAt(columns.first + i);
  float real_rows = 0;
  for (int r = block * kBlockRows; r < std::min((block + 1) * kBlockRows, m.rows); ++r) {
    for (int k = 0; k < Op::kInputs; ++k) Load(m.inputs[k], r, columns, x[k]);
    if (m.dropout.drops()) Draw(m.dropout, r, columns, keep);
    const float real = m.mask.IsReal(r) ? 1 : 0;
    real_rows += real;
    CpuTeam().ForEach(columns.count, [&](int i) {
      const MappedCell mapped = op.Map(of_columns[i], {{x[0][i], x[1][i], x[2][i]}, keep[i], real});
      y[i] = mapped.y;
      if constexpr (Op::kSums > 0) sums[0][i] += mapped.terms[0];
      if constexpr (Op::kSums > 1) sums[1][i] += mapped.terms[1];
    });
    Store(y, m.y, r, columns);
  }
  for (int k = 0; k < Op::kSums; ++k)
    std::copy_n(sums[k].begin(), columns.count, &m.block_sums(block, k * m.cols + columns.first));
  if (Op::kSums > 0 && columns.first == 0) m.block_sums(block, Op::kSums * m.cols) = real_rows;
}

template <typename Op>
void ForEachRowBlock(const Op& whole) {
  const BlockOperands m = whole.operands();
  const int strips = CeilDiv(m.cols, kStrip);
  const int tasks = CeilDiv(m.rows, kBlockRows) * strips;
  ParallelFor(whole, tasks, int64_t{m.rows} * m.cols, [&](const Op& op, int task) {
    const int first = task % strips * kStrip;
    MapStrip(op, m, task / strips, {first, std::min(kStrip, m.cols - first)});
  });
}

/// GCC vectorises the loop only if `rectifies` is a constant.
template <bool kRectifies>
struct ConstantAddPlaced : AddPlaced {
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): the loop is a template
  MappedCell Map(float shift, const BlockCell& cell) const {
    return AddPlaced{.alpha = alpha, .beta = beta, .rectifies = kRectifies}.Map(shift, cell);
  }
};

}  // namespace

void AddPlaced::RunCpu() const {
  rectifies ? ForEachRowBlock(ConstantAddPlaced<true>{*this})
            : ForEachRowBlock(ConstantAddPlaced<false>{*this});
}
void SumBlocks::RunCpu() const { ForEachRowBlock(*this); }
void SumMoments::RunCpu() const { ForEachRowBlock(*this); }
void BatchNorm::RunCpu() const { ForEachRowBlock(*this); }
void SumNormDiffs::RunCpu() const { ForEachRowBlock(*this); }
void DiffBatchNorm::RunCpu() const { ForEachRowBlock(*this); }

}  // namespace doppio

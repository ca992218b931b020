#include "cumatrix/ops/sliced-matrix.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <ranges>
#include <utility>

#include "base/integers.h"

namespace doppio {
namespace {

using Row = std::vector<SparseEntry>;

/// Shared memory serves the pairs of floats of 16 lanes at once, unless two of them want different
/// columns that are equal modulo 16. Others must wait their turn.
class Banks {
 public:
  static constexpr int kCount = 16;

  /// Takes the entry of the row that has the shortest wait.
  SparseEntry TakeFrom(Row& row) {
    if (row.empty()) return {last_column_, 0};
    constexpr int kMostTried = 64;
    auto tried = row | std::views::reverse | std::views::take(kMostTried);
    SparseEntry& best =
        *std::ranges::min_element(tried, {}, [&](SparseEntry e) { return WaitFor(e.column); });
    const SparseEntry taken = std::exchange(best, row.back());
    row.pop_back();
    if (WaitFor(taken.column) >= 0) columns_[taken.column % kCount].push_back(taken.column);
    last_column_ = taken.column;
    return taken;
  }

 private:
  /// -1 for a column that is being read already.
  int WaitFor(int column) const {
    const std::vector<int>& others = columns_[column % kCount];
    return std::ranges::count(others, column) > 0 ? -1 : static_cast<int>(others.size());
  }

  std::array<std::vector<int>, kCount> columns_;
  int last_column_ = 0;
};

void AddSlice(std::vector<Row>& rows, std::span<const int> members, int lanes_per_row,
              SlicedMatrix& matrix) {
  const int depth = CeilDiv(std::ssize(rows[members.front()]), lanes_per_row);
  matrix.slices.push_back({static_cast<int>(matrix.entries.size()), depth, lanes_per_row});
  for (size_t lane = 0; lane < kSliceLanes; ++lane)
    matrix.rows.push_back(lane / lanes_per_row < members.size() ? members[lane / lanes_per_row]
                                                                : -1);
  Row none;
  Banks banks;
  for (int k = 0; k < depth; ++k) {
    for (int lane = 0; lane < kSliceLanes; ++lane) {
      if (lane % Banks::kCount == 0) banks = {};
      const int row = matrix.rows[matrix.rows.size() - kSliceLanes + lane];
      matrix.entries.push_back(banks.TakeFrom(row < 0 ? none : rows[row]));
    }
  }
}

}  // namespace

SlicedMatrix SliceRows(std::vector<Row> rows) {
  std::vector<int> order(rows.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](int row) { return rows[row].empty(); });
  std::ranges::stable_sort(order, std::greater(), [&](int row) { return rows[row].size(); });
  SlicedMatrix matrix;
  for (std::span<const int> left = order; !left.empty();) {
    const unsigned needed = CeilDiv(std::ssize(rows[left.front()]), kUsualSliceDepth);
    const int lanes_per_row = std::min<int>(std::bit_ceil(needed), kSliceLanes);
    const size_t count = std::min<size_t>(kSliceLanes / lanes_per_row, left.size());
    AddSlice(rows, left.first(count), lanes_per_row, matrix);
    left = left.subspan(count);
  }
  return matrix;
}

}  // namespace doppio

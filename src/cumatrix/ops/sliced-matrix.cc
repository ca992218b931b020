#include "cumatrix/ops/sliced-matrix.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <map>
#include <ranges>
#include <tuple>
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

EntryFormat FormatFor(std::span<const Row> rows) {
  float largest = std::numeric_limits<float>::min();
  for (const SparseEntry entry : rows | std::views::join) largest = std::max(largest, entry.value);
  const int column_bits = static_cast<int>(std::bit_width(rows.size() - 1));
  const int bits = std::min(32 - column_bits, std::numeric_limits<float>::digits - 1);
  return {bits, std::ldexp(1.0F, std::ilogb(std::sqrt(largest)) + 1 - bits)};
}

uint32_t Packed(SparseEntry entry, EntryFormat format) {
  const auto root = static_cast<uint32_t>(std::lround(std::sqrt(entry.value) / format.root_unit));
  return static_cast<uint32_t>(entry.column) << format.root_bits |
         std::min(root, (1U << format.root_bits) - 1);
}

/// The longest first. Those of one length take the banks in turn, since their sums are in shared
/// memory too.
std::vector<int> OrderOf(std::span<const Row> rows) {
  std::map<std::pair<int, int>, int> turns;
  std::map<std::tuple<int, int, int>, int> sorted;
  for (int row = 0; row < std::ssize(rows); ++row) {
    const int length = static_cast<int>(rows[row].size());
    const int bank = row % Banks::kCount;
    if (length > 0) sorted[{-length, turns[{length, bank}]++, bank}] = row;
  }
  const auto order = std::views::values(sorted);
  return {order.begin(), order.end()};
}

void AddSlice(std::vector<Row>& rows, std::span<const int> members, int lanes_per_row,
              SlicedMatrix& matrix) {
  const int depth = CeilDiv(std::ssize(rows[members.front()]), lanes_per_row * EntryGroup::kSize);
  const int first = static_cast<int>(matrix.groups.size());
  matrix.groups.resize(first + depth * kSliceLanes);
  matrix.slices.push_back({first, depth, lanes_per_row});
  for (size_t lane = 0; lane < kSliceLanes; ++lane)
    matrix.rows.push_back(lane / lanes_per_row < members.size() ? members[lane / lanes_per_row]
                                                                : -1);
  Row none;
  Banks banks;
  for (int k = 0; k < depth * EntryGroup::kSize; ++k) {
    for (int lane = 0; lane < kSliceLanes; ++lane) {
      if (lane % Banks::kCount == 0) banks = {};
      const int row = matrix.rows[matrix.rows.size() - kSliceLanes + lane];
      EntryGroup& group = matrix.groups[first + k / EntryGroup::kSize * kSliceLanes + lane];
      group.entries[k % EntryGroup::kSize] =
          Packed(banks.TakeFrom(row < 0 ? none : rows[row]), matrix.format);
    }
  }
}

}  // namespace

SlicedMatrix SliceRows(std::vector<Row> rows) {
  const std::vector<int> order = OrderOf(rows);
  SlicedMatrix matrix{.format = FormatFor(rows)};
  for (std::span<const int> left = order; !left.empty();) {
    const unsigned needed =
        CeilDiv(std::ssize(rows[left.front()]), kUsualSliceDepth * EntryGroup::kSize);
    const int lanes_per_row = std::min<int>(std::bit_ceil(needed), kSliceLanes);
    const size_t count = std::min<size_t>(kSliceLanes / lanes_per_row, left.size());
    AddSlice(rows, left.first(count), lanes_per_row, matrix);
    left = left.subspan(count);
  }
  return matrix;
}

}  // namespace doppio

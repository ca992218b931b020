#include "cumatrix/ops/sliced-matrix.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>
#include <ranges>
#include <utility>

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

/// A slice before its entries are placed.
struct SlicePlan {
  Slice slice;
  std::vector<int> rows;
};

/// The deepest first.
std::vector<SlicePlan> PlanSlices(std::span<const Row> rows) {
  const auto groups_of = [&](int row) { return GroupsFor(rows[row]); };
  std::vector<int> order;
  int groups = 0;
  for (int row = 0; row < std::ssize(rows); ++row) {
    if (!rows[row].empty()) order.push_back(row);
    groups += groups_of(row);
  }
  std::ranges::stable_sort(order, std::greater(), groups_of);
  // Adding up the lanes of a row takes time, but runs of very deep slices would be uneven.
  const int usual_depth = std::max(2, groups / (3 * kSliceRuns * kSliceLanes));
  std::vector<SlicePlan> plans;
  for (auto next = order.begin(); next != order.end();) {
    const unsigned needed = CeilDiv(groups_of(*next), usual_depth);
    const int lanes_per_row = std::min<int>(std::bit_ceil(needed), kSliceLanes);
    const auto end = std::ranges::next(next, kSliceLanes / lanes_per_row, order.end());
    plans.push_back({{CeilDiv(groups_of(*next), lanes_per_row), lanes_per_row}, {next, end}});
    next = end;
  }
  std::ranges::stable_sort(plans, std::greater(), [](const SlicePlan& p) { return p.slice.depth; });
  return plans;
}

/// Each slice goes to the run that has the least work so far.
std::array<std::vector<SlicePlan>, kSliceRuns> Deal(std::vector<SlicePlan> plans) {
  std::array<std::vector<SlicePlan>, kSliceRuns> runs;
  std::array<int, kSliceRuns> work{};
  for (SlicePlan& plan : plans) {
    const auto least = std::ranges::min_element(work);
    *least += plan.slice.depth + 1;
    runs[least - work.begin()].push_back(std::move(plan));
  }
  return runs;
}

/// Empties the slice's rows.
void AddSlice(const SlicePlan& plan, std::vector<Row>& rows, SlicedMatrix& matrix) {
  const int depth = plan.slice.depth;
  const auto row_of = [&](int lane) {
    const int member = lane / plan.slice.lanes_per_row;
    return member < std::ssize(plan.rows) ? plan.rows[member] : -1;
  };
  const int first = static_cast<int>(matrix.groups.size());
  matrix.groups.resize(first + depth * kSliceLanes);
  matrix.slices.push_back(plan.slice);
  for (int lane = 0; lane < kSliceLanes; ++lane) matrix.rows.push_back(row_of(lane));
  Row none;
  Banks banks;
  for (int k = 0; k < depth * EntryGroup::kSize; ++k) {
    for (int lane = 0; lane < kSliceLanes; ++lane) {
      if (lane % Banks::kCount == 0) banks = {};
      EntryGroup& group = matrix.groups[first + k / EntryGroup::kSize * kSliceLanes + lane];
      group.entries[k % EntryGroup::kSize] =
          Packed(banks.TakeFrom(row_of(lane) < 0 ? none : rows[row_of(lane)]), matrix.format);
    }
  }
}

}  // namespace

SlicedMatrix SliceRows(std::vector<Row> rows) {
  SlicedMatrix matrix{.format = FormatFor(rows)};
  for (const std::vector<SlicePlan>& plans : Deal(PlanSlices(rows))) {
    SliceRun run{static_cast<int>(matrix.slices.size()), static_cast<int>(matrix.groups.size()), 0};
    for (const SlicePlan& plan : plans) {
      AddSlice(plan, rows, matrix);
      run.depth += plan.slice.depth;
    }
    matrix.runs.push_back(run);
  }
  return matrix;
}

}  // namespace doppio

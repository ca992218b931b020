#include "cumatrix/ops/sliced-matrix.h"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <ranges>
#include <utility>

namespace doppio {
namespace {

using Row = std::vector<SparseEntry>;
constexpr uint32_t kLeastEntry = 1U << EntryFormat::kExponentShift;

EntryFormat FormatFor(std::span<const Row> rows) {
  float largest = 1;
  for (const SparseEntry entry : rows | std::views::join) largest = std::max(largest, entry.value);
  const uint32_t places = std::bit_ceil(rows.size() + kLeadingZeros);
  const uint32_t range = ~0U >> EntryFormat::kToFloatShift;
  return {places - 1, std::bit_cast<uint32_t>(2 * largest) - range};
}

/// The nearest value whose last bits are the place.
uint32_t Packed(int place, float value, EntryFormat format) {
  const uint32_t bits = std::max(std::bit_cast<uint32_t>(value), format.least_float);
  const uint32_t exact = std::max((bits - format.least_float) << EntryFormat::kToFloatShift,
                                  kLeastEntry + format.place_mask);
  return ((exact - place + format.place_mask / 2) & ~format.place_mask) | place;
}

/// The places that a warp reads at once. Shared memory has 32 banks of a float, and serves one
/// place in each at a time. If a place holds a pair of floats, half a warp has 16 banks.
class Banks {
 public:
  /// For so many other reads, with floats and with pairs.
  int WaitFor(int lane, int place) const {
    return of_warp_[place % kSliceLanes].WaitFor(place) +
           of_half_[lane / kHalf][place % kHalf].WaitFor(place);
  }
  void Take(int lane, int place) {
    of_warp_[place % kSliceLanes].Take(place);
    of_half_[lane / kHalf][place % kHalf].Take(place);
  }

 private:
  static constexpr int kHalf = kSliceLanes / 2;

  /// Lanes that want one place get it together.
  struct Bank {
    int reads = 0;
    int last_place = -1;

    int WaitFor(int place) const { return place == last_place ? 0 : reads; }
    void Take(int place) { reads += std::exchange(last_place, place) == place ? 0 : 1; }
  };

  std::array<Bank, kSliceLanes> of_warp_;
  std::array<std::array<Bank, kHalf>, 2> of_half_;
};

/// A slice before its entries are placed.
struct SlicePlan {
  int depth;
  int lanes_per_row;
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
  const int usual_depth = std::max(2, groups / (2 * kSliceRuns * kSliceLanes));
  std::vector<SlicePlan> plans;
  for (auto next = order.begin(); next != order.end();) {
    const unsigned needed = CeilDiv(groups_of(*next), usual_depth);
    const int lanes_per_row = std::min<int>(std::bit_ceil(needed), kSliceLanes);
    const auto end = std::ranges::next(next, kSliceLanes / lanes_per_row, order.end());
    SlicePlan& plan = plans.emplace_back(SlicePlan{0, lanes_per_row, {next, end}});
    for (; next != end; ++next)
      plan.depth = std::max(plan.depth, GroupsFor(rows[*next], lanes_per_row));
  }
  std::ranges::stable_sort(plans, std::greater(), &SlicePlan::depth);
  return plans;
}

/// Each slice goes to the run that has the least work so far.
std::array<std::vector<SlicePlan>, kSliceRuns> Deal(std::vector<SlicePlan> plans) {
  std::array<std::vector<SlicePlan>, kSliceRuns> runs;
  std::array<int, kSliceRuns> work{};
  for (SlicePlan& plan : plans) {
    const auto least = std::ranges::min_element(work);
    *least += 2 * plan.depth + 1;
    runs[least - work.begin()].push_back(std::move(plan));
  }
  return runs;
}

using LaneEntries = std::array<Row, kSliceLanes>;

/// Takes the next entry of each lane, or padding, so that few wait for a bank. Each lane has so
/// many `slots` left.
std::array<uint32_t, kSliceLanes> TakeEntries(LaneEntries& lanes, int slots, EntryFormat format) {
  constexpr int kMostTried = 16;
  std::array<int, kSliceLanes> order{};
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int lane) { return lanes[lane].size(); });
  Banks banks;
  std::array<uint32_t, kSliceLanes> taken{};
  for (const int lane : order) {
    Row& left = lanes[lane];
    if (left.empty()) break;
    const auto wait = [&](SparseEntry e) { return banks.WaitFor(lane, kLeadingZeros + e.column); };
    auto tried = left | std::views::reverse | std::views::take(kMostTried);
    SparseEntry& best = *std::ranges::min_element(tried, {}, wait);
    if (std::ssize(left) < slots && wait(best) > 0) continue;  // it may do better later
    const auto [column, value] = std::exchange(best, left.back());
    left.pop_back();
    banks.Take(lane, kLeadingZeros + column);
    taken[lane] = Packed(kLeadingZeros + column, value, format);
  }
  for (int lane = 0, zero = 0; lane < kSliceLanes; ++lane) {
    if (taken[lane] != 0) continue;
    for (int tries = 0; tries < kLeadingZeros && banks.WaitFor(lane, zero) > 0; ++tries)
      zero = (zero + 1) % kLeadingZeros;
    banks.Take(lane, zero);
    taken[lane] = Packed(zero, 0, format);
  }
  return taken;
}

void AddSlice(const SlicePlan& plan, std::span<const Row> rows, SlicedMatrix& matrix) {
  LaneEntries lanes;
  std::array<uint32_t, kSliceLanes> ends{};
  ends.fill(plan.lanes_per_row << EntryFormat::kLanesShift);
  for (int first = 0; const int row : plan.rows) {
    for (int i = 0; const SparseEntry entry : rows[row])
      lanes[first + i++ % plan.lanes_per_row].push_back(entry);
    ends[first] |= kLeadingZeros + row;
    first += plan.lanes_per_row;
  }
  for (int slots = plan.depth * EntryGroup::kSize - 1, k = 0; slots >= 0; --slots, ++k) {
    if (k % EntryGroup::kSize == 0) matrix.groups.resize(matrix.groups.size() + kSliceLanes);
    const auto entries = slots > 0 ? TakeEntries(lanes, slots, matrix.format) : ends;
    for (int lane = 0; EntryGroup& group : std::span(matrix.groups).last(kSliceLanes))
      group.entries[k % EntryGroup::kSize] = entries[lane++];
  }
}

}  // namespace

SlicedMatrix SliceRows(std::span<const Row> rows) {
  SlicedMatrix matrix{.format = FormatFor(rows)};
  for (const std::vector<SlicePlan>& plans : Deal(PlanSlices(rows))) {
    SliceRun run{.first = static_cast<int>(matrix.groups.size())};
    for (const SlicePlan& plan : plans) {
      AddSlice(plan, rows, matrix);
      run.depth += plan.depth;
    }
    matrix.runs.push_back(run);
  }
  matrix.groups.resize(matrix.groups.size() + size_t{kSliceSlack} * kSliceLanes);
  return matrix;
}

}  // namespace doppio

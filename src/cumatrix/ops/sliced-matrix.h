// A sparse matrix in the order in which a GPU reads it (sliced ELLPACK). A slice has a lane for
// each thread of a warp, and rows of about one length. A long row takes several neighbouring lanes.
// Each warp of a block has its own run of slices, and the runs are about equally long.
#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "base/host-device.h"
#include "base/integers.h"

namespace doppio {

inline constexpr int kSliceLanes = 32;
inline constexpr int kSliceRuns = 16;

inline constexpr int kMostSparseColumns = 1 << 20;

struct SparseEntry {
  int column;
  float value;  // not negative
};

/// An entry in 32 bits, since every frame loads all entries. The column takes the upper bits, and
/// the value's square root the rest, so that small values keep some digits.
struct EntryFormat {
  int root_bits;
  float root_unit;  // a power of 2

  DOPPIO_HOST_DEVICE int ColumnOf(uint32_t entry) const {
    return static_cast<int>(entry >> root_bits);
  }
  DOPPIO_HOST_DEVICE float ValueOf(uint32_t entry) const {
    // As a float's mantissa, the integer needs no conversion.
    constexpr float kOffset = 1 << 23;
    const uint32_t bits = (entry & ((1U << root_bits) - 1)) | std::bit_cast<uint32_t>(kOffset);
    const float root = root_unit * std::bit_cast<float>(bits) - root_unit * kOffset;
    return root * root;
  }
};

/// What a lane loads at once. Padding has a value of 0.
struct alignas(16) EntryGroup {
  static constexpr int kSize = 4;
  uint32_t entries[kSize];
};

struct alignas(8) Slice {
  int depth;          // groups in each lane
  int lanes_per_row;  // a power of 2
};

struct SliceRun {
  int first_slice;
  int first_group;  // group k of a lane is first_group + k * kSliceLanes + lane
  int depth;        // of all its slices
};

template <template <typename> typename Array>
struct BasicSlicedMatrix {
  Array<SliceRun> runs;
  Array<Slice> slices;
  Array<int> rows;  // of each lane of each slice, or -1
  Array<EntryGroup> groups;
  EntryFormat format;
};

template <typename T>
using ConstSpan = std::span<const T>;
using SlicedMatrixView = BasicSlicedMatrix<ConstSpan>;
template <typename T>
using HostArray = std::vector<T>;
using SlicedMatrix = BasicSlicedMatrix<HostArray>;

inline int GroupsFor(std::span<const SparseEntry> row) {
  return CeilDiv(std::ssize(row), EntryGroup::kSize);
}

/// The matrix is square. Rows with equally many groups keep their order, and empty ones are in no
/// slice.
SlicedMatrix SliceRows(std::vector<std::vector<SparseEntry>> rows);

}  // namespace doppio

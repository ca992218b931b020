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
/// So many groups of each lane may be loaded beyond the end of a run.
inline constexpr int kSliceSlack = 32;
/// The vector that is multiplied has so many zeros in front, one in each bank of shared memory.
/// Padding reads them.
inline constexpr int kLeadingZeros = 32;

inline constexpr int kMostSparseColumns = 1 << 20;

struct SparseEntry {
  int column;
  float value;  // not negative
};

/// An entry in 32 bits, since every frame goes through all entries. It is a float with five bits of
/// exponent, whose last bits are its place in the vector; they move the value a little.
///
/// A lane's last entry in a slice has an exponent of 0 instead. It says how many lanes share a row,
/// and in the first of them it has the row's place. With 5,000 columns, the bits are:
///   31 ... 27   26 ............ 13   12 ... 0
///   exponent    mantissa             place
///   0 0 0 0 0   lanes, from bit 21   row's place
struct EntryFormat {
  static constexpr int kExponentShift = 27;
  static constexpr int kToFloatShift = 4;
  static constexpr int kLanesShift = 21;

  uint32_t place_mask;
  uint32_t least_float;  // the bits of what an entry of 0 would stand for

  DOPPIO_HOST_DEVICE int PlaceOf(uint32_t entry) const {
    return static_cast<int>(entry & place_mask);
  }
  DOPPIO_HOST_DEVICE float ValueOf(uint32_t entry) const {
    return std::bit_cast<float>(least_float + (entry >> kToFloatShift));
  }
  DOPPIO_HOST_DEVICE static bool EndsSlice(uint32_t entry) { return entry < 1U << kExponentShift; }
  /// A power of 2.
  DOPPIO_HOST_DEVICE static int LanesPerRow(uint32_t end) {
    return static_cast<int>(end >> kLanesShift);
  }
};

/// What a lane loads at once.
struct alignas(16) EntryGroup {
  static constexpr int kSize = 4;
  uint32_t entries[kSize];

  /// Adds the entries times `vector(place)` to `sum`. Returns whether the last one ends a slice.
  template <typename T, typename Vector>
  DOPPIO_HOST_DEVICE bool AddProducts(EntryFormat format, const Vector& vector, T& sum) const {
    const bool ends = EntryFormat::EndsSlice(last());
    for (int i = 0; i < kSize; ++i) {
      if (i < kSize - 1 || !ends)
        sum = sum + vector(format.PlaceOf(entries[i])) * format.ValueOf(entries[i]);
    }
    return ends;
  }
  DOPPIO_HOST_DEVICE uint32_t last() const { return entries[kSize - 1]; }
};

struct SliceRun {
  int first;  // group k of a lane is first + k * kSliceLanes + lane
  int depth;  // groups in each lane
};

template <template <typename> typename Array>
struct BasicSlicedMatrix {
  Array<SliceRun> runs;
  Array<EntryGroup> groups;
  EntryFormat format;
};

template <typename T>
using ConstSpan = std::span<const T>;
using SlicedMatrixView = BasicSlicedMatrix<ConstSpan>;
template <typename T>
using HostArray = std::vector<T>;
using SlicedMatrix = BasicSlicedMatrix<HostArray>;

/// With the entry that ends it.
inline int GroupsFor(std::span<const SparseEntry> row, int lanes = 1) {
  return CeilDiv(CeilDiv(std::ssize(row), lanes) + 1, EntryGroup::kSize);
}

/// The matrix is square. Rows with equally many groups keep their order, and empty ones are in no
/// slice. A value counts as at least about 1e-9 of the largest.
SlicedMatrix SliceRows(std::span<const std::vector<SparseEntry>> rows);

}  // namespace doppio

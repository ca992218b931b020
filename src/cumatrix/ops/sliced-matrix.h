// A sparse matrix in the order in which a GPU reads it (sliced ELLPACK). A slice has a lane for
// each thread of a warp, and rows of about one length. A long row takes several neighbouring lanes.
#pragma once

#include <span>
#include <vector>

namespace doppio {

inline constexpr int kSliceLanes = 32;
/// A row gets more lanes until none has more entries than this, or it has the whole slice.
inline constexpr int kUsualSliceDepth = 8;

struct alignas(8) SparseEntry {
  int column;
  float value;
};

struct alignas(16) Slice {
  int first;          // entry k of a lane is first + k * kSliceLanes + lane
  int depth;          // entries in each lane; padding has a value of 0
  int lanes_per_row;  // a power of 2
};

template <template <typename> typename Array>
struct BasicSlicedMatrix {
  Array<Slice> slices;
  Array<int> rows;  // of each lane of each slice, or -1
  Array<SparseEntry> entries;
};

template <typename T>
using ConstSpan = std::span<const T>;
using SlicedMatrixView = BasicSlicedMatrix<ConstSpan>;
template <typename T>
using HostArray = std::vector<T>;
using SlicedMatrix = BasicSlicedMatrix<HostArray>;

/// Empty rows are in no slice.
SlicedMatrix SliceRows(std::vector<std::vector<SparseEntry>> rows);

}  // namespace doppio

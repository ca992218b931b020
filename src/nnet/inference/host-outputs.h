// The host's memory for the outputs of a group of utterances. A GPU copies into it, and the writer
// or the search reads it in place.
#pragma once

#include <vector>

#include "cumatrix/cpu/aligned-floats.h"
#include "cumatrix/device.h"
#include "matrix/matrix-view.h"

namespace doppio {

/// Rows of output on the host, without gaps.
struct OutputRows {
  MatrixView values;
  VectorView checks;  // those of PackRows, in the order in which the rows were computed

  OutputRows RowRange(int first, int count) const {
    return {values.RowRange(first, count), checks.subspan(first, count)};
  }
  bool AreFinite() const;
};

class HostOutputs {
 public:
  /// The device must outlive this.
  explicit HostOutputs(Device& device) : device_(device), arrival_(device) {}

  /// Makes room for a group, in place of the last.
  OutputRows Begin(int rows, int cols);
  /// Call this once the ops that fill those rows are given.
  void End(std::vector<ConstMatrixView> utterances);

  /// Waits until the group has arrived, and returns End()'s views. Any thread may call this.
  std::span<const ConstMatrixView> Wait() const;
  /// After Wait(). This does not read the outputs.
  bool AreFinite() const { return rows_.AreFinite(); }

 private:
  float* Reserve(size_t size);

  Device& device_;
  Buffer pinned_;
  size_t capacity_ = 0;  // of that, in floats
  AlignedFloats unpinned_;
  OutputRows rows_;
  std::vector<ConstMatrixView> utterances_;
  Fence arrival_;
};

}  // namespace doppio

// Public header. How the rows of a batch form sequences.
#pragma once

#include <compare>
#include <cstdint>
#include <span>

#include "base/host-device.h"

namespace doppio {

/// One stream's part of a batch.
struct StreamPiece {
  int first_example;  // Internal: where the trainer's buffer has the piece
  int length;         // later steps are padding
  int continues;      // 1 if the stream's last piece was of the same utterance, else 0
};

/// Internal. One rank's part of a batch: `width` of its streams, or of its frames, from `first` on.
/// The last ranks' parts may reach beyond the whole, and are padded. By default it is the whole.
struct BatchShare {
  int first = 0;
  int width = 1;
  int whole_width = 1;

  DOPPIO_HOST_DEVICE int WholeRow(int row) const {
    return width == whole_width ? first + row : row / width * whole_width + first + row % width;
  }
  /// For WholeRow() alone, which then gives every step of a stream the row of its first.
  BatchShare Timeless(int streams) const { return {first, streams, 0}; }
  /// For a count that grows with the width.
  int WholeCount(int count) const { return static_cast<int>(int64_t{count} * whole_width / width); }
  auto operator<=>(const BatchShare&) const = default;
};

/// With S streams, row t * S + s is step t of stream s. Without pieces, all rows are one sequence.
struct Sequences {
  std::span<const StreamPiece> pieces;  // on the device
  bool carries_state = false;           // whether any piece may continue, or be continued
  BatchShare share;
  // Internal. Below a network's output, a piece has length x stretch + extra steps: layers there
  // may run at a higher rate, and compute context for the layers above.
  int stretch = 1;
  int extra = 0;

  DOPPIO_HOST_DEVICE int streams() const {
    return pieces.empty() ? 1 : static_cast<int>(pieces.size());
  }
  /// In a matrix of `rows` rows.
  DOPPIO_HOST_DEVICE int Length(int stream, int rows) const {
    return pieces.empty() ? rows : StepsOf(pieces[stream]);
  }
  DOPPIO_HOST_DEVICE int StepsOf(const StreamPiece& piece) const {
    return piece.length == 0 ? 0 : piece.length * stretch + extra;
  }
  DOPPIO_HOST_DEVICE bool IsReal(int row, int rows) const {
    return row / streams() < Length(row % streams(), rows);
  }
};

}  // namespace doppio

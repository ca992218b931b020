// The unit in which data travels from the reader to the device.
#pragma once

#include <optional>
#include <vector>

#include "cumatrix/ops/frames.h"
#include "cumatrix/pinned-vector.h"
#include "train/utterance-reader.h"

namespace doppio {

/// Whole utterances, and a plan of batches over their frames. The device gets it in three copies
/// and then works through it without the host.
struct Chunk {
  explicit Chunk(Device& device) : frames(device), entries(device), examples(device) {}

  void Clear();

  /// Adds the frames and targets, and appends an example for each frame to `added`.
  void AddUtterance(const Utterance& utterance, std::vector<Example>& added);

  int rows() const { return utterance_ends.empty() ? 0 : utterance_ends.back(); }

  PinnedVector<float> frames;  // rows() x the features' width
  std::vector<int> utterance_ends;
  PinnedVector<PosteriorEntry> entries;

  PinnedVector<Example> examples;  // the rows of all batches, one after the other
  std::vector<int> batch_rows;
  std::optional<double> progress;  // the share of the data that was read when this was full
};

/// One way of cutting utterances into batches.
class BatchSource {
 public:
  virtual ~BatchSource() = default;

  /// Fills an empty chunk. It is left without batches once the data has ended.
  virtual void Fill(Chunk& chunk) = 0;
};

}  // namespace doppio

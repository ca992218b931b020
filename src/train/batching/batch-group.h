// The unit in which data travels from the reader to the device.
#pragma once

#include <optional>
#include <random>
#include <vector>

#include "base/thread-pool.h"
#include "cumatrix/ops/randomize.h"
#include "cumatrix/ops/spec-augment.h"
#include "cumatrix/ops/splice.h"
#include "cumatrix/pinned-vector.h"
#include "train/data/utterance-reader.h"

namespace doppio {

/// What a recording of a step depends on.
struct BatchShape {
  int rows = 0;
  int streams = 0;  // 0 for shuffled frames
  bool carries_state = false;
  BatchShare share;

  /// The examples or pieces that it takes.
  int width() const { return streams > 0 ? streams : rows; }
  auto operator<=>(const BatchShape&) const = default;
};

struct Batch {
  BatchShape shape;
  int frames = 0;  // the rows that are not padding
};

/// Enough frames for the copies to be cheap, and few enough for a quick start.
inline constexpr int kGroupFrames = 32768;

/// Whole utterances, and a plan of batches over their frames. The device gets it in a few copies
/// and then works through it without the host.
struct BatchGroup {
  explicit BatchGroup(Device& device)
      : frames(device), utterances(device), entries(device), examples(device), pieces(device) {}

  void Clear();

  /// Adds the targets and an example for each frame, and returns the first one's index.
  int AddUtterance(const Utterance& utterance);
  /// Copies the frames of all the utterances into `frames`.
  void Pack(ThreadPool& pool, int threads);

  int rows = 0;
  PinnedVector<float> frames;  // rows x the features' width
  PinnedVector<UtteranceRows> utterances;
  std::vector<std::shared_ptr<const Matrix>> unpacked;
  PinnedVector<PosteriorEntry> entries;
  int most_labels = 0;  // of any EntryRange

  /// A batch of frames takes the next examples, and a batch of sequences the next pieces.
  PinnedVector<Example> examples;
  PinnedVector<StreamPiece> pieces;
  std::vector<Batch> batches;
  std::optional<double> progress;  // the share of the data that was read when this was full
  DataDigest data;                 // of those data
};

/// std::shuffle differs between libraries, and a seed should mean the same everywhere.
template <typename T>
void Shuffle(std::span<T> items, std::mt19937_64& random) {
  for (size_t count = items.size(); count > 1; --count)
    std::swap(items[count - 1], items[(random() >> 32) * count >> 32]);
}

/// One way of cutting utterances into batches.
class BatchSource {
 public:
  virtual ~BatchSource() = default;

  /// Fills an empty group. It is left without batches once the data has ended.
  virtual void Fill(BatchGroup& group) = 0;
};

}  // namespace doppio

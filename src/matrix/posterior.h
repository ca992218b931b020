// Public header.
#pragma once

#include <span>
#include <vector>

namespace doppio {

/// A class and its share of a frame.
struct PosteriorEntry {
  int id;
  float weight;

  bool operator==(const PosteriorEntry&) const = default;
};

/// A sparse matrix with a row for each frame. It is stored flat, so that an utterance costs two
/// allocations and not one for each frame.
class Posterior {
 public:
  /// One entry of weight 1 for each frame.
  static Posterior OfAlignment(std::span<const int> ids) {
    Posterior posterior;
    posterior.Reserve(static_cast<int>(ids.size()), static_cast<int>(ids.size()));
    for (const int id : ids) {
      posterior.Add({id, 1});
      posterior.EndFrame();
    }
    return posterior;
  }

  int frames() const { return static_cast<int>(ends_.size()); }

  /// Where a frame starts in entries().
  int FirstEntry(int t) const { return t == 0 ? 0 : ends_[t - 1]; }
  std::span<const PosteriorEntry> Frame(int t) const {
    return std::span(entries_).subspan(FirstEntry(t), ends_[t] - FirstEntry(t));
  }

  /// Those of all frames, in order.
  std::span<const PosteriorEntry> entries() const { return entries_; }

  /// Where each frame ends among them.
  std::span<const int> ends() const { return ends_; }

  void Reserve(int frames, int entries) {
    ends_.reserve(frames);
    entries_.reserve(entries);
  }
  /// Adds to the frame that the next EndFrame() closes.
  void Add(PosteriorEntry entry) { entries_.push_back(entry); }
  void EndFrame() { ends_.push_back(static_cast<int>(entries_.size())); }

  bool operator==(const Posterior&) const = default;

 private:
  std::vector<PosteriorEntry> entries_;
  std::vector<int> ends_;
};

}  // namespace doppio

// A row of an edit-distance table, of which only a band is kept. That makes aligning a lattice with
// a sentence take linear time, and changes nothing for sentences that fit the band.
#pragma once

#include <algorithm>
#include <vector>

namespace doppio {

/// Has a value for each position in a sentence, from 0 up to its length.
class EditBand {
 public:
  EditBand() = default;
  /// Keeps `width` positions around `centre`.
  EditBand(int length, int centre, int width, float value)
      : first_(std::max(std::min(centre - width / 2, length + 1 - width), 0)),
        values_(std::min(width, length + 1), value) {}

  int first() const { return first_; }
  int end() const { return first_ + static_cast<int>(values_.size()); }
  float& operator[](int position) { return values_[position - first_]; }
  /// Beyond the band, each position costs one more edit.
  float At(int position) const {
    const int nearest = std::clamp(position, first(), end() - 1);
    return values_[nearest - first_] + static_cast<float>(std::abs(position - nearest));
  }
  /// The position with the least value.
  int Best() const {
    return first_ + static_cast<int>(std::ranges::min_element(values_) - values_.begin());
  }

 private:
  int first_ = 0;
  std::vector<float> values_;
};

}  // namespace doppio

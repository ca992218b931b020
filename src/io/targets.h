#pragma once

#include "io/codec.h"
#include "matrix/posterior.h"

namespace doppio {

/// One utterance's training targets, from a table of either alignments or posteriors. With one
/// label for each frame, in either form, they take four bytes a frame.
class Targets {
 public:
  /// In binary, an alignment of zeros has the same bytes as a posterior of empty frames. Such an
  /// entry is kEither, and only the table's other entries can tell which was meant.
  enum class Form { kAlignment, kPosterior, kEither };

  Targets(Form form, std::vector<int> labels);
  explicit Targets(Posterior posterior);

  Form form() const { return form_; }
  /// An alignment, and kEither, as one entry of weight 1 for each frame.
  Posterior ToPosterior() const&;
  Posterior ToPosterior() &&;

 private:
  Form form_;
  std::vector<int> labels_;  // at most one of these two has frames
  Posterior posterior_;
};

template <>
struct Codec<Targets> {
  static Targets Read(Input& input);
};

}  // namespace doppio

// One utterance's supervision for LF-MMI: an acyclic graph of the phones that it may have.
#pragma once

#include <span>
#include <vector>

namespace doppio {

/// A phone in its context. State 0 is the start, and an arc comes after all that lead to it.
struct NumeratorArc {
  int from;
  int to;
  int pdf;       // of its first frame
  int loop_pdf;  // of any further ones
  int frames;    // of the features, in the alignment; 0 if there was none
  bool is_final;

  bool operator==(const NumeratorArc&) const = default;
};

/// From an alignment it is one path, and its arcs have frames.
using Numerator = std::vector<NumeratorArc>;
inline bool IsTimed(const Numerator& numerator) { return numerator.front().frames > 0; }

/// Tables hold it as Kaldi's vector of integers: minus the format's version, then the arcs' fields.
std::vector<int> ToIntegers(const Numerator& numerator);
/// Throws unless each arc is on a path from the start to an end.
Numerator ParseNumerator(std::span<const int> integers);

/// The phones of its shortest path.
int FewestPhones(const Numerator& numerator);

}  // namespace doppio

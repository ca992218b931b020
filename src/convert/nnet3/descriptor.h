// nnet3's descriptors, the expressions that say what a node reads.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace doppio {

inline constexpr std::string_view kIvectorInput = "ivector";

/// A node's output, so many frames later and scaled.
struct DescriptorTerm {
  std::string node;
  int offset = 0;
  float scale = 1;
};

/// Sums of terms, side by side. Kaldi brings every descriptor into this form.
using Descriptor = std::vector<std::vector<DescriptorTerm>>;

/// `text` has no spaces. It may hold Append, Sum, Offset, Scale, and the ReplaceIndex that gives
/// every frame one i-vector. Any other function is refused by name.
Descriptor ParseDescriptor(std::string_view text);

}  // namespace doppio

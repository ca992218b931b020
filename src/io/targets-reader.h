// The two forms of frame labels in a table, read from after the binary marker.
#pragma once

#include <vector>

#include "io/object-reader.h"
#include "matrix/posterior.h"

namespace doppio {

/// A count and that many ints in binary; a line of integers in text.
std::vector<int> ReadAlignment(ObjectReader& reader);

/// In text, one line with `[ id weight ... ]` for each frame.
Posterior ReadPosterior(ObjectReader& reader);

/// Passes over white space within the line, and returns the byte after it. The end of the input
/// counts as a newline.
int PeekInLine(Input& input);

}  // namespace doppio

// Kaldi's decision tree, the file `tree`.
#pragma once

#include <string_view>

#include "hmm/hmm-set.h"

namespace doppio {

/// Grows the trees of `hmms`, which has none yet, so that it gives the same pdfs. The file may be
/// text or binary, and may look one phone to the left and one to the right.
HmmSet WithKaldiTree(std::string_view rxfilename, HmmSet hmms);

}  // namespace doppio

// Alignments: the pdf of each frame, given what was said.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "hmm/beam-search.h"
#include "hmm/graph-builder.h"

namespace doppio {

using Transcript = std::span<const std::string>;

/// The best path for the transcript. If the beam loses all, the search is repeated without one; so
/// an incomplete path means too few frames for the words' states.
Path ForceAlign(const GraphBuilder& builder, Transcript transcript, ConstMatrixView scores,
                const SearchOptions& options);

/// Those of each word's first pronunciation, and silence for `<sil>`.
std::vector<int> PhonesOf(Transcript transcript, const Lexicon& lexicon);

/// For a flat start: shares the frames evenly among the states of each word's first pronunciation,
/// and of an optional silence at each end if there is room. Nothing if they are too few.
std::optional<std::vector<int>> AlignEvenly(const GraphBuilder& builder, Transcript transcript,
                                            int frames);

/// The pdfs of a path through one of our graphs.
std::vector<int> PdfsOf(const Path& path);

}  // namespace doppio

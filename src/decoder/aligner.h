// Alignments: the pdf of each frame, given what was said.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "decoder/beam-search.h"
#include "hmm/graph-builder.h"

namespace doppio {

using SpokenWords = std::span<const std::string>;

/// Forced alignment: the best path for the transcript. Where the words don't fit the audio, the
/// search widens itself. The path is incomplete if there are too few frames for the words' states,
/// or if the widest search was not enough.
Path ForceAlign(const GraphBuilder& builder, SpokenWords transcript, ConstMatrixView scores,
                const SearchOptions& options);

/// Those of each word's likeliest pronunciation, and silence for `<sil>`.
std::vector<int> PhonesOf(SpokenWords transcript, const Lexicon& lexicon);

/// For a flat start: shares the frames evenly among the states of each word's likeliest
/// pronunciation, and of an optional silence at each end if there is room. Nothing if they are too
/// few.
std::optional<std::vector<int>> AlignEvenly(const GraphBuilder& builder, SpokenWords transcript,
                                            int frames);

/// The same, but silence gets each pause, and the other phones share only the remaining frames. If
/// those are too few, the pauses are ignored.
std::optional<std::vector<int>> AlignAroundPauses(const GraphBuilder& builder,
                                                  SpokenWords transcript,
                                                  const std::vector<bool>& is_pause);

}  // namespace doppio

// The first stage of a graph: which words may follow each other. Its arcs read and write a
// lexicon's words.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "fst/graph.h"
#include "hmm/lexicon.h"
#include "hmm/ngram-model.h"

namespace doppio {

/// A state for each history. Backing off is an arc without labels, so a word may also be reached
/// that way where it has an n-gram. Words that only one of the model and the lexicon has are
/// reported and left out; `model_name` is for those messages.
Graph WordGraphOf(const NgramModel& model, std::string_view model_name, const Lexicon& lexicon);

/// Just these words, with kPause for `<sil>`. Throws if the lexicon lacks one.
Graph WordGraphOf(std::span<const std::string> transcript, const Lexicon& lexicon);

}  // namespace doppio

// The last stage of a graph: phones become the states of their HMMs. It is Kaldi's H and C.
#pragma once

#include <functional>

#include "fst/graph.h"
#include "hmm/hmm-arcs.h"

namespace doppio {

/// `phones` is from PhoneGraphOf(), and its first `word_states` states are those between words.
/// `show_progress` is given the number of states now and then.
Graph HmmGraphOf(const Graph& phones, int word_states, const HmmArcs& arcs,
                 const std::function<void(int states)>& show_progress = nullptr);

}  // namespace doppio

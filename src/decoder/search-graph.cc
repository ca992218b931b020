#include "decoder/search-graph.h"

#include <algorithm>
#include <deque>

#include "base/error.h"

namespace doppio {

SearchGraph::SearchGraph(const Graph& graph, const TransitionModel* model, float word_penalty)
    : start_(graph.start),
      may_have_more_pdfs_(graph.inputs.empty()),
      last_non_word_(graph.marks_ends ? kPause : kEpsilon),
      word_penalty_(word_penalty) {
  for (const InputLabel& input : graph.inputs) pdfs_ = std::max(pdfs_, input.pdf + 1);
  moves_.reserve(graph.CountArcs());
  labels_.reserve(moves_.capacity());
  for (int id = 0; id < graph.size(); ++id) {
    const auto add_arcs = [&](bool of_epsilons) {
      const auto first = static_cast<int>(moves_.size());
      for (const Arc& arc : graph.states[id].arcs) {
        if ((arc.input == kEpsilon) == of_epsilons) AddArc(graph, model, id, arc);
      }
      return first;
    };
    states_.push_back({add_arcs(false), add_arcs(true), 0});
    final_costs_.push_back(graph.states[id].final_cost);
  }
  states_.push_back({static_cast<int>(moves_.size()), 0, 0});
  FindLevels();
}

void SearchGraph::AddArc(const Graph& graph, const TransitionModel* model, int from,
                         const Arc& arc) {
  int pdf = arc.input - 1;
  int id = arc.input;
  if (arc.input != kEpsilon && model != nullptr) {
    pdf = model->PdfOf(arc.input);
  } else if (arc.input != kEpsilon && !graph.inputs.empty()) {
    const InputLabel& input = graph.inputs[arc.input - 1];
    pdf = input.pdf;
    id = arc.next == from ? input.loop_id : input.transition_id;
  }
  pdfs_ = std::max(pdfs_, pdf + 1);
  moves_.push_back({pdf, arc.cost + (IsWord(arc.output) ? word_penalty_ : 0), arc.next});
  labels_.push_back({id, arc.output});
}

/// States that no epsilon leads to are taken away, until none is left.
void SearchGraph::FindLevels() {
  std::vector<int> ways_in(size());
  for (const Move& move : moves_) ways_in[move.next] += move.pdf < 0 ? 1 : 0;
  std::vector<int> taken;
  for (int id = 0; id < size(); ++id) {
    if (ways_in[id] == 0) taken.push_back(id);
  }
  for (size_t i = 0; i < taken.size(); ++i) {
    const int from = taken[i];
    for (int arc = states_[from].first_epsilon; arc < EndOf(from); ++arc) {
      const int next = moves_[arc].next;
      states_[next].level = std::max(states_[next].level, states_[from].level + 1);
      if (--ways_in[next] == 0) taken.push_back(next);
    }
  }
  Require(std::ssize(taken) == size(), "the graph has a cycle that takes no frame");
}

std::vector<int> SearchGraph::FramesToEnd() const {
  std::vector<std::vector<std::pair<int, int>>> ways_in(size());  // each a state, and its frames
  std::deque<int> nearest_first;
  std::vector<int> frames_to_end(size(), std::numeric_limits<int>::max());
  for (int state = 0; state < size(); ++state) {
    for (int arc = states_[state].first; arc < EndOf(state); ++arc)
      ways_in[moves_[arc].next].emplace_back(state, arc < states_[state].first_epsilon ? 1 : 0);
    if (final_costs_[state] == kNever) continue;
    frames_to_end[state] = 0;
    nearest_first.push_back(state);
  }
  while (!nearest_first.empty()) {
    const int state = nearest_first.front();
    nearest_first.pop_front();
    for (const auto& [from, frames] : ways_in[state]) {
      if (frames_to_end[state] + frames >= frames_to_end[from]) continue;
      frames_to_end[from] = frames_to_end[state] + frames;
      nearest_first.insert(frames == 0 ? nearest_first.begin() : nearest_first.end(), from);
    }
  }
  return frames_to_end;
}

}  // namespace doppio

#include "decoder/word-steps.h"

#include <algorithm>
#include <queue>

namespace doppio {

WordSteps::WordSteps(const StateLattice& lattice, float beam)
    : lattice_(lattice), beam_(beam), numbers_(lattice.size(), -1), visits_(lattice.size()) {}

std::span<const WordStep> WordSteps::From(int state) {
  if (numbers_[state] < 0) {
    numbers_[state] = static_cast<int>(steps_.size());
    const size_t old_backpointers = backpointers_.size();
    steps_.push_back(Find(state));
    bytes_ += steps_.back().size() * sizeof(WordStep) +
              (backpointers_.size() - old_backpointers) * sizeof(Backpointer);
  }
  return steps_[numbers_[state]];
}

int WordSteps::Keep(Backpointer backpointer) {
  if (backpointer.arc == nullptr) return -1;
  backpointers_.push_back(backpointer);
  return static_cast<int>(backpointers_.size()) - 1;
}

std::vector<WordStep> WordSteps::Find(int origin) {
  std::vector<WordStep> steps;
  std::priority_queue<int, std::vector<int>, std::greater<>> earliest;
  visits_[origin] = {origin, {}, {nullptr, -1}};
  for (earliest.push(origin); !earliest.empty();) {
    const int state = earliest.top();
    earliest.pop();
    const PathCosts so_far = visits_[state].costs;
    const int backpointer = Keep(visits_[state].backpointer);
    if (const StateLattice::End end = lattice_.EndOf(state); so_far.slack + end.slack <= beam_)
      steps.push_back(
          {kEpsilon, Lattice::kEnd, so_far + PathCosts{end.slack, end.graph_cost}, backpointer});

    for (const StateLattice::Arc& arc : lattice_.ArcsOf(state)) {
      const PathCosts costs = so_far + PathCosts{arc.slack, arc.graph_cost, arc.acoustic_cost};
      if (costs.slack + lattice_.SlackAfter(arc.next) > beam_) continue;
      Visit& visit = visits_[arc.next];
      if (arc.is_word) {
        steps.push_back({arc.output, arc.next, costs, Keep({&arc, backpointer})});
      } else if (visit.origin != origin || costs.slack < visit.costs.slack) {
        if (visit.origin != origin) earliest.push(arc.next);
        visit = {origin, costs, {&arc, backpointer}};
      }
    }
  }
  return steps;
}

void WordSteps::AppendIds(const WordStep& step, bool marks, std::vector<int>& ids) const {
  const auto first = std::ssize(ids);
  for (int i = step.backpointer; i >= 0; i = backpointers_[i].previous) {
    const StateLattice::Arc& arc = *backpointers_[i].arc;
    if (marks && arc.output != kEpsilon) ids.push_back(-arc.output);
    if (arc.transition_id != 0) ids.push_back(arc.transition_id);
  }
  std::reverse(ids.begin() + first, ids.end());
}

}  // namespace doppio

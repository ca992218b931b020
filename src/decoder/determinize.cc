#include "decoder/determinize.h"

#include <algorithm>
#include <cmath>
#include <queue>
#include <tuple>
#include <utility>

#include "base/hash-index.h"
#include "decoder/word-steps.h"

namespace doppio {
namespace {

/// One of the search's states that a sequence of words leads to, with what its best path has beyond
/// the arcs so far.
struct Element {
  int state;
  PathCosts costs;
  std::vector<int> ids;

  bool operator==(const Element& other) const {
    constexpr float kRounding = 1e-3F;
    return state == other.state && ids == other.ids &&
           std::abs(costs.graph - other.costs.graph) < kRounding &&
           std::abs(costs.acoustic - other.costs.acoustic) < kRounding;
  }
};

/// A state of the result.
struct Subset {
  std::vector<Element> elements;
  float slack;  // of the best way to it
  bool is_done = false;
};

/// An element, one word further.
struct Candidate {
  const Element* from;
  const WordStep* step;
  float slack;

  auto key() const { return std::tuple(step->word, step->next, slack); }
};

class Determinizer {
 public:
  Determinizer(const StateLattice& paths, float beam, bool marks, int64_t most_bytes)
      : paths_(paths), steps_(paths, beam), beam_(beam), marks_(marks), most_bytes_(most_bytes) {}

  /// The states on better paths come first, so that the limit only narrows the beam. If it is
  /// reached before the best path has ended, the lattice is empty.
  Determinized Run() && {
    StateOf({{.state = 0}}, 0, 0);
    while (!best_first_.empty() && !IsSpent()) {
      const int state = best_first_.top().second;
      best_first_.pop();
      if (!std::exchange(subsets_[state].is_done, true)) Expand(state);
    }
    result_.Sort();
    return {std::move(result_), IsSpent()};
  }

 private:
  bool IsSpent() const { return bytes_ + steps_.bytes() > most_bytes_; }

  float SlackAfter(int state) const {
    return state == Lattice::kEnd ? 0 : paths_.SlackAfter(state);
  }

  void Expand(int state) {
    const float so_far = subsets_[state].slack;
    candidates_.clear();
    for (const Element& element : subsets_[state].elements) {
      for (const WordStep& step : steps_.From(element.state)) {
        const float slack = element.costs.slack + step.costs.slack;
        if (so_far + slack + SlackAfter(step.next) <= beam_)
          candidates_.push_back({&element, &step, slack});
      }
      bytes_ += std::ssize(steps_.From(element.state));  // for the time that they took
      if (IsSpent()) return;
    }
    std::ranges::stable_sort(candidates_, {}, &Candidate::key);

    std::vector<Element> elements;
    for (size_t i = 0; i < candidates_.size() && !IsSpent(); ++i) {
      const auto [from, step, slack] = candidates_[i];
      if (elements.empty() || elements.back().state != step->next) {
        elements.push_back({step->next, from->costs + step->costs, from->ids});
        steps_.AppendIds(*step, marks_, elements.back().ids);
        bytes_ += sizeof(Element) + elements.back().ids.size() * sizeof(int);
      }
      if (i + 1 == candidates_.size() || candidates_[i + 1].step->word != step->word)
        AddArc(state, step->word, std::exchange(elements, {}));
    }
  }

  /// The arc takes the costs of the best element, and the frames that all share.
  void AddArc(int from, int word, std::vector<Element> elements) {
    const auto slack_through = [&](const Element& element) {
      return element.costs.slack + SlackAfter(element.state);
    };
    const Element& best = *std::ranges::min_element(elements, {}, slack_through);
    const PathCosts costs = best.costs;
    const float slack_after = SlackAfter(best.state);
    auto end = best.ids.end();
    for (const Element& element : elements)
      end = std::mismatch(best.ids.begin(), end, element.ids.begin(), element.ids.end()).first;
    LatticeArc arc{word, Lattice::kEnd, costs.graph, costs.acoustic, {best.ids.begin(), end}};

    for (Element& element : elements) {
      element.costs = element.costs - costs;
      element.ids.erase(element.ids.begin(), element.ids.begin() + std::ssize(arc.transition_ids));
    }
    if (word != kEpsilon)
      arc.next = StateOf(std::move(elements), subsets_[from].slack + costs.slack, slack_after);
    result_.arcs[from].push_back(std::move(arc));
    bytes_ += sizeof(LatticeArc);
  }

  int StateOf(std::vector<Element> elements, float slack, float slack_after) {
    uint64_t hash = 1;
    for (const Element& element : elements) hash = HashOf(element.ids, Mix(hash, element.state));
    const int state = index_.FindOrAdd(
        hash, result_.size(), [&](int other) { return subsets_[other].elements == elements; });
    if (state == result_.size()) {
      result_.AddState();
      subsets_.push_back({std::move(elements), kNever});
    }
    if (slack < subsets_[state].slack) {
      subsets_[state].slack = slack;
      best_first_.emplace(-(slack + slack_after), state);
    }
    return state;
  }

  const StateLattice& paths_;
  WordSteps steps_;
  float beam_;
  bool marks_;
  int64_t most_bytes_;

  Lattice result_;
  int64_t bytes_ = 0;  // written so far
  std::vector<Subset> subsets_;
  HashIndex index_;
  std::priority_queue<std::pair<float, int>> best_first_;  // of equal ones, the newest
  std::vector<Candidate> candidates_;
};

/// The words and pauses that end on an arc, in a row. `ids` are those since the last mark, both
/// before and after the arc.
std::vector<LatticeArc> PiecesOf(const LatticeArc& arc, bool ends, std::vector<int>& ids) {
  std::vector<LatticeArc> pieces;
  const auto cut = [&](int word) { pieces.push_back({word, 0, 0, 0, std::exchange(ids, {})}); };
  for (const int id : arc.transition_ids) {
    if (id >= 0) {
      ids.push_back(id);
    } else {
      cut(-id == kPause ? kEpsilon : -id);
    }
  }
  if (ends && !ids.empty()) cut(kEpsilon);  // a word that was cut off
  if (ends || pieces.empty()) pieces.push_back({kEpsilon, 0, 0, 0});
  pieces.front().graph_cost = arc.graph_cost;
  pieces.front().acoustic_cost = arc.acoustic_cost;
  return pieces;
}

/// Cuts the arcs at the marks among their ids. A state of the result is one of `marked`, with the
/// ids since the last mark. The result is empty if it would take more than `bytes_left`.
Lattice CutAtMarks(const Lattice& marked, int64_t bytes_left) {
  Lattice result;
  if (marked.empty()) return result;
  Numbering<std::vector<int>> keys;  // those ids, and then the state
  std::vector<int> states;
  const auto state_at = [&](const std::vector<int>& key) {
    const auto [number, is_new] = keys.Add(key);
    if (is_new) states.push_back(result.AddState());
    return states[number];
  };
  state_at({0});
  for (int number = 0; number < keys.size(); ++number) {
    for (const LatticeArc& arc : marked.arcs[keys[number].back()]) {
      std::vector<int> ids(keys[number].begin(), keys[number].end() - 1);
      bytes_left -= sizeof(arc) + (ids.size() + arc.transition_ids.size()) * sizeof(int);
      if (bytes_left < 0) return {};
      const bool ends = arc.next == marked.last();
      std::vector<LatticeArc> pieces = PiecesOf(arc, ends, ids);
      for (size_t i = 0; i + 1 < pieces.size(); ++i) pieces[i].next = result.AddState();
      ids.push_back(arc.next);
      pieces.back().next = ends ? Lattice::kEnd : state_at(ids);
      for (int from = states[number]; LatticeArc& piece : pieces) {
        const int next = piece.next;
        result.arcs[std::exchange(from, next)].push_back(std::move(piece));
      }
    }
  }
  result.Sort();
  return result;
}

}  // namespace

Determinized Determinize(const StateLattice& paths, float beam, bool aligns_words) {
  if (paths.size() == 0) return {};
  constexpr int64_t kBytesForEachFrame = 20'000;
  constexpr int kBonusFrames = 1500;  // so that a short utterance has room too
  constexpr int kMostHalvings = 5;
  for (int halvings = 0;; ++halvings, beam /= 2) {
    // A beam of 0 leaves the best path alone, which takes linear time.
    const bool is_last = halvings > kMostHalvings;
    const int64_t most_bytes =
        is_last ? INT64_MAX : kBytesForEachFrame * (paths.frames() + kBonusFrames);
    auto [lattice, was_narrowed] =
        Determinizer(paths, is_last ? 0 : beam, aligns_words, most_bytes).Run();
    if (aligns_words) lattice = CutAtMarks(lattice, most_bytes);
    if (!lattice.empty() || is_last) return {std::move(lattice), was_narrowed || halvings > 0};
  }
}

}  // namespace doppio

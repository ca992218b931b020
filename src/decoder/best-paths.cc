// An A* search, whose estimate of the rest of a path is exact. OpenFst's ShortestPath would have to
// determinise an aligned lattice to keep each sentence once, which loses the arcs and their times.
#include "decoder/best-paths.h"

#include <algorithm>
#include <array>
#include <queue>
#include <utility>

#include "base/hash-index.h"

namespace doppio {
namespace {

/// A path from the start.
struct Prefix {
  const LatticeArc* arc;
  int previous;
  int words;  // the number of that sequence
};

/// Homophones can have equal costs, and then the word with the lowest number wins.
double RankingCost(const LatticeArc& arc, const LatticeScales& scales) {
  constexpr double kForEachNumber = 1e-10;
  return scales.CostOf(arc) + kForEachNumber * arc.word;
}

std::vector<double> CostsToEnd(const Lattice& lattice, const LatticeScales& scales) {
  std::vector<double> costs(lattice.size(), kNever);
  costs.back() = 0;
  for (int state = lattice.last() - 1; state >= 0; --state) {
    for (const LatticeArc& arc : lattice.arcs[state])
      costs[state] = std::min(costs[state], RankingCost(arc, scales) + costs[arc.next]);
  }
  return costs;
}

}  // namespace

std::vector<LatticePath> BestPaths(const Lattice& lattice, const LatticeScales& scales, int count) {
  std::vector<LatticePath> paths;
  if (lattice.empty()) return paths;
  const std::vector<double> to_end = CostsToEnd(lattice, scales);
  std::vector<Prefix> prefixes = {{nullptr, -1, -1}};
  Numbering<std::array<int, 2>> sequences;  // each a sequence and one more word
  Numbering<std::array<int, 2>> visited;    // each a state and a sequence
  std::vector<int> visits(lattice.size());
  std::priority_queue<std::pair<double, int>> best_first;  // minus a prefix's loss against the best
  for (best_first.emplace(0, 0); !best_first.empty() && std::ssize(paths) < count;) {
    const auto [gain, number] = best_first.top();
    best_first.pop();
    auto [last, previous, words] = prefixes[number];
    const int state = last == nullptr ? 0 : last->next;
    if (visits[state] == count) continue;
    if (last != nullptr && last->word != kEpsilon) words = sequences.Add({words, last->word}).first;
    if (!visited.Add({state, words}).second) continue;
    ++visits[state];

    for (const LatticeArc& arc : lattice.arcs[state]) {
      best_first.emplace(gain - (RankingCost(arc, scales) + to_end[arc.next] - to_end[state]),
                         prefixes.size());
      prefixes.push_back({&arc, number, words});
    }
    if (state != lattice.last()) continue;
    LatticePath& path = paths.emplace_back();
    for (int i = number; i > 0; i = prefixes[i].previous) path.push_back(prefixes[i].arc);
    std::ranges::reverse(path);
  }
  return paths;
}

std::vector<int> WordsOf(const LatticePath& path) {
  std::vector<int> words;
  for (const LatticeArc* arc : path) {
    if (arc->word != kEpsilon) words.push_back(arc->word);
  }
  return words;
}

std::vector<TimedWord> TimedWordsOf(const LatticePath& path) {
  std::vector<TimedWord> words;
  double frames = 0;
  for (const LatticeArc* arc : path) {
    const double begin =
        std::exchange(frames, frames + static_cast<double>(arc->transition_ids.size()));
    if (arc->word != kEpsilon) words.push_back({arc->word, begin, frames});
  }
  return words;
}

}  // namespace doppio

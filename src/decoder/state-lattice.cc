#include "decoder/state-lattice.h"

#include <numeric>

namespace doppio {

StateLattice::StateLattice(const SearchGraph& graph, const Trellis& trellis,
                           std::span<const float> to_end, std::span<const End> ends, int frames)
    : frames_(frames),
      arcs_(trellis.links.size()),
      firsts_(to_end.size() + 1),
      ends_(to_end.size()),
      to_end_(to_end.size()) {
  // Within a frame, nodes are in no order. That of their first links is a topological one.
  std::vector<int> states(size(), -1);
  states[0] = 0;
  int count = 1;
  for (const Trellis::Link& link : trellis.links) {
    if (states[link.from] < 0) states[link.from] = count++;
    ++firsts_[states[link.from]];
  }
  const int first_end = size() - static_cast<int>(ends.size());
  for (int node = 0; node < size(); ++node) {
    if (states[node] < 0) states[node] = count++;
    to_end_[states[node]] = to_end[node];
    if (node >= first_end) ends_[states[node]] = ends[node - first_end];
  }

  std::partial_sum(firsts_.begin(), firsts_.end(), firsts_.begin());
  for (const Trellis::Link& link : trellis.links) {
    const auto [id, output] = graph.labels(link.arc);
    arcs_[--firsts_[states[link.from]]] = {states[link.to],
                                           id,
                                           output,
                                           graph.IsWord(output),
                                           graph.CostWithoutPenalty(link.arc),
                                           -link.score,
                                           trellis.SlackOf(link)};
  }
}

}  // namespace doppio

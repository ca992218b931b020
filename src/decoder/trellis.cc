#include "decoder/trellis.h"

#include <algorithm>

#include "fst/graph.h"

namespace doppio {

std::vector<float> Trellis::Prune(std::span<const float> end_slacks, float beam) {
  const size_t first_end = nodes.size() - end_slacks.size();
  std::vector<float> slacks(first_end, kNever);
  slacks.insert(slacks.end(), end_slacks.begin(), end_slacks.end());
  std::vector<int> kept;  // links, from the last
  for (int i = static_cast<int>(links.size()) - 1; i >= 0; --i) {
    const Link& link = links[i];
    if (slacks[link.to] > beam) continue;
    const float slack = slacks[link.to] + SlackOf(link);
    if (slack > beam) continue;
    slacks[link.from] = std::min(slacks[link.from], slack);
    kept.push_back(i);
  }

  std::vector<int> new_numbers(nodes.size());
  int count = 0;
  for (size_t node = 0; node < nodes.size(); ++node) {
    if (node < first_end && slacks[node] > beam) continue;
    slacks[count] = slacks[node];
    nodes[count] = nodes[node];
    new_numbers[node] = count++;
  }
  nodes.resize(count);
  slacks.resize(count);

  std::ranges::reverse(kept);
  for (int i = 0; i < std::ssize(kept); ++i) {
    Link& link = links[i] = links[kept[i]];
    link.from = new_numbers[link.from];
    link.to = new_numbers[link.to];
    if (nodes[link.to].best_link == kept[i]) nodes[link.to].best_link = i;
  }
  links.resize(kept.size());
  return slacks;
}

}  // namespace doppio

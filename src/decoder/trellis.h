// The paths that a search has kept: a node for each state in each frame, and the links between.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

namespace doppio {

/// Node 0 is the start. Each link into a node comes before all links out of it.
struct Trellis {
  struct Node {
    float cost;     // of the best path to here, less a constant for its frame
    int best_link;  // the last of that path; -1 at the start
  };
  struct Link {
    int from;
    int to;
    int arc;      // of the graph
    float cost;   // of the best path through this link up to `to`, on that node's scale
    float score;  // of its frame's pdf, as the network gave it; 0 without a frame
  };

  std::vector<Node> nodes;
  std::vector<Link> links;

  /// What a path loses at least by not being the best. So at a beam of 0, one path is left of a
  /// tie.
  static constexpr float kLeastSlack = 1e-5F;

  /// What a path loses by taking this link, against the best one to its end.
  float SlackOf(const Link& link) const {
    const Node& to = nodes[link.to];
    return &link == &links[to.best_link] ? 0 : std::max(link.cost - to.cost, kLeastSlack);
  }

  /// `end_slacks` are what a path loses by ending in each of the last nodes, which all stay. Drops
  /// whatever is on no path that loses at most `beam`. Returns the least loss from each node on.
  std::vector<float> Prune(std::span<const float> end_slacks, float beam);
};

}  // namespace doppio

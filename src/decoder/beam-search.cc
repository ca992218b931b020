#include "decoder/beam-search.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"

namespace doppio {
namespace {

// Where a limit on the paths sets the beam, the next frame's gets this much more, so that the limit
// has some to choose from again.
constexpr float kBeamSlack = 0.5;
// Dead links are not worth a pass before there are this many.
constexpr size_t kLeastLinksToPrune = 1 << 19;

/// No logarithms of likelihoods, and no logits, all lie between 0 and 1 and add up to 1 or more.
bool AreProbabilities(ConstMatrixView scores) {
  constexpr float kRounding = 0.02;  // of compressed matrices
  for (int t = 0; t < scores.rows(); ++t) {
    const ConstVectorView row = scores.Row(t);
    const auto is_outside = [](float score) { return score < -kRounding || score > 1 + kRounding; };
    if (std::ranges::any_of(row, is_outside) || std::reduce(row.begin(), row.end()) < 0.9F)
      return false;
  }
  return scores.rows() > 0;
}

void CheckScores(ConstMatrixView scores, int first_frame, int pdfs, bool may_have_more) {
  Require(scores.rows() == 0 || scores.cols() == pdfs || (may_have_more && scores.cols() > pdfs),
          "there are {} scores for a frame, but the graph needs {}; is the network for other "
          "HMMs, or is Kaldi's --transition-model missing?",
          scores.cols(), pdfs);
  for (int t = 0; t < scores.rows(); ++t) {
    int bad = 0;  // counted without a branch, so that the loop is vectorised
    for (const float score : scores.Row(t)) bad += score < kNever ? 0 : 1;
    Require(bad == 0, "frame {} has a score that is NaN or infinity", first_frame + t);
    Require(std::ranges::any_of(scores.Row(t), [](float score) { return score > -kNever; }),
            "frame {} rules out every pdf", first_frame + t);
  }
  Require(!AreProbabilities(scores),
          "these scores are posteriors, but the search needs logarithms; give nnet-forward "
          "--no-softmax");
}

}  // namespace

void SearchOptions::Register(CommandLine& command_line, std::string_view usual_scale) {
  command_line.Add(
      "acoustic-scale", OrAuto{&acoustic_scale},
      fmt::format("The scores' weight against the graph's costs; auto: {}", usual_scale));
  command_line.Add("beam", &beam, "Drop paths that cost this much more than the best");
  command_line.Add("min-active", &min_active, "Keep at least this many paths, whatever the beam");
  command_line.Add("max-active", &max_active, "Keep at most this many paths");
}

void SearchOptions::Check() const {
  Require(acoustic_scale > 0 && acoustic_scale < kNever, "--acoustic-scale must be positive");
  Require(beam > 0, "--beam must be positive");
  Require(lattice_beam >= 0 && lattice_beam < kNever,
          "--lattice-beam must be finite and not negative");
  Require(min_active >= 0, "--min-active can't be negative");
  Require(max_active > 0, "--max-active must be positive");
}

std::vector<TimedWord> TimedWordsOf(const Path& path) {
  std::vector<TimedWord> words;
  double begin = 0;
  for (const auto [word, end] : path.outputs) {
    if (word != kPause) words.push_back({word, begin, static_cast<double>(end)});
    begin = end;
  }
  return words;
}

void BeamSearch::Begin(const SearchOptions& options) {
  options_ = options;
  frames_ = first_node_ = 0;
  offset_ = 0;
  links_to_prune_ = kLeastLinksToPrune;
  trellis_.nodes.clear();
  trellis_.links.clear();
  states_.clear();
  slots_.assign(1024, {});
  AddNode(SlotOf(graph_.start()), graph_.start(), 0);
  FollowEpsilons(kNever);
}

void BeamSearch::Advance(ConstMatrixView scores, std::span<const int> min_active) {
  CheckScores(scores, frames_, graph_.pdfs(), graph_.may_have_more_pdfs());
  for (int t = 0; t < scores.rows() && !states_.empty(); ++t) {
    frames_left_ = all_frames_ - frames_ - 1 - t;
    ReadFrame(scores.Row(t), min_active.empty() ? options_.min_active : min_active[t]);
    if (trellis_.links.size() < links_to_prune_) continue;
    // Any of the last nodes may yet be on the best path.
    trellis_.Prune(std::vector<float>(states_.size()), options_.lattice_beam);
    std::ranges::fill(slots_, Slot());
    links_to_prune_ =
        trellis_.links.size() + std::max(kLeastLinksToPrune, trellis_.links.size() / 2);
  }
  frames_ += scores.rows();
}

Path BeamSearch::Run(ConstMatrixView scores, const SearchOptions& options,
                     std::span<const int> min_active) {
  Begin(options);
  Advance(scores, min_active);
  return BestPath();
}

/// By how much one of the last nodes may be worse than the best.
float BeamSearch::Cutoff(float best, int min_active) {
  costs_.clear();
  for (const Trellis::Node& node : last_nodes()) {
    if (node.cost - best <= options_.beam) costs_.push_back(node.cost - best);
  }
  const int64_t kept =
      std::min<int64_t>(std::max<int64_t>(std::ssize(costs_), min_active), options_.max_active);
  if (kept == std::ssize(costs_)) return options_.beam;
  if (kept >= std::ssize(states_)) return kNever;
  if (kept > std::ssize(costs_)) {
    costs_.clear();
    for (const Trellis::Node& node : last_nodes()) costs_.push_back(node.cost - best);
  }
  std::ranges::nth_element(costs_, costs_.begin() + kept - 1);
  return costs_[kept - 1];
}

void BeamSearch::ReadFrame(ConstVectorView scores, int min_active) {
  const auto best_node = std::ranges::min_element(last_nodes(), {}, &Trellis::Node::cost);
  const float best = best_node->cost;
  const SearchGraph::State best_state = graph_.state(states_[best_node - last_nodes().begin()]);
  const float cutoff = Cutoff(best, min_active);
  const float beam = cutoff == options_.beam ? cutoff : cutoff + kBeamSlack;
  const bool must_end = !frames_to_end_.empty();
  const auto cost_of = [&](const SearchGraph::Move& move) {
    if (must_end && frames_to_end_[move.next] > frames_left_) return kNever;
    return move.cost - options_.acoustic_scale * scores[move.pdf];
  };

  // The best node's moves give a first limit, so that few hopeless nodes are made.
  float limit = kNever;
  for (int arc = best_state.first; arc < best_state.first_epsilon; ++arc)
    limit = std::min(limit, cost_of(graph_.move(arc)) + beam);

  sources_.clear();
  for (size_t i = 0; i < states_.size(); ++i) {
    const int node = static_cast<int>(trellis_.nodes.size() - states_.size() + i);
    const float so_far = trellis_.nodes[node].cost - best;
    if (so_far > cutoff) continue;
    const SearchGraph::State& state = graph_.state(states_[i]);
    sources_.push_back({node, so_far, state.first, state.first_epsilon});
  }
  states_.clear();
  first_node_ = static_cast<int>(trellis_.nodes.size());
  for (size_t i = 0; i < sources_.size(); ++i) {
    // A large graph's arcs are rarely in the cache.
    constexpr size_t kAhead = 8;
    if (i + kAhead < sources_.size()) graph_.Prefetch(sources_[i + kAhead].first_arc);
    const auto [from, so_far, first_arc, end_arc] = sources_[i];
    for (int arc = first_arc; arc < end_arc; ++arc) {
      const SearchGraph::Move& move = graph_.move(arc);
      const float cost = so_far + cost_of(move);
      if (cost >= limit) continue;
      limit = std::min(limit, cost + beam);
      Offer(from, arc, cost, scores[move.pdf]);
    }
  }
  FollowEpsilons(limit);
  offset_ += best;
}

/// Level by level, so that a node has its final cost before it is left.
void BeamSearch::FollowEpsilons(float cutoff) {
  size_t listed = 0;  // of states_
  size_t levels = 0;
  for (size_t level = 0;; ++level) {
    for (; listed < states_.size(); ++listed) {
      const SearchGraph::State& state = graph_.state(states_[listed]);
      if (state.first_epsilon == graph_.EndOf(states_[listed])) continue;
      graph_.Prefetch(state.first_epsilon);
      levels = std::max<size_t>(levels, state.level + 1);
      if (levels > waiting_.size()) waiting_.resize(levels);
      waiting_[state.level].push_back(static_cast<int>(listed));
    }
    if (level >= levels) return;
    for (const int place : waiting_[level]) {
      const float so_far = trellis_.nodes[first_node_ + place].cost;
      if (so_far >= cutoff) continue;
      const int state = states_[place];
      for (int arc = graph_.state(state).first_epsilon; arc < graph_.EndOf(state); ++arc) {
        if (const float cost = so_far + graph_.move(arc).cost; cost < cutoff)
          Offer(first_node_ + place, arc, cost, 0);
      }
    }
    waiting_[level].clear();
  }
}

inline void BeamSearch::Offer(int from, int arc, float cost, float score) {
  const int state = graph_.move(arc).next;
  Slot& slot = SlotOf(state);
  int to = slot.node;
  if (to < first_node_) {
    to = static_cast<int>(trellis_.nodes.size());
    AddNode(slot, state, kNever);
  }
  Trellis::Node& node = trellis_.nodes[to];
  if (cost >= node.cost + options_.lattice_beam) return;
  if (cost < node.cost) node = {cost, static_cast<int>(trellis_.links.size())};
  trellis_.links.push_back({from, to, arc, cost, score});
}

inline BeamSearch::Slot& BeamSearch::SlotOf(int state) {
  const uint32_t hash = static_cast<uint32_t>(state) * 0x9E3779B1U;
  for (size_t i = uint64_t{hash} * slots_.size() >> 32;; i = (i + 1) & (slots_.size() - 1)) {
    if (slots_[i].node < first_node_ || slots_[i].state == state) return slots_[i];
  }
}

inline void BeamSearch::AddNode(Slot& slot, int state, float cost) {
  slot = {state, static_cast<int>(trellis_.nodes.size())};
  trellis_.nodes.push_back({cost, -1});
  states_.push_back(state);
  __builtin_prefetch(&graph_.state(state));
  if (3 * states_.size() < slots_.size()) return;
  slots_.assign(2 * slots_.size(), {});
  for (int i = 0; i < std::ssize(states_); ++i) SlotOf(states_[i]) = {states_[i], first_node_ + i};
}

std::vector<float> BeamSearch::EndCosts(bool& is_complete) const {
  is_complete =
      std::ranges::any_of(states_, [&](int state) { return graph_.FinalCostOf(state) != kNever; });
  std::vector<float> costs(states_.size());
  for (size_t i = 0; i < costs.size(); ++i)
    costs[i] = last_nodes()[i].cost + (is_complete ? graph_.FinalCostOf(states_[i]) : 0);
  return costs;
}

Path BeamSearch::BestPath() const {
  Path path;
  if (states_.empty()) return path;
  const std::vector<float> costs = EndCosts(path.is_complete);
  const auto best = std::ranges::min_element(costs);
  path.cost = offset_ + *best;
  std::vector<int> links;
  for (int link = last_nodes()[best - costs.begin()].best_link; link >= 0;
       link = trellis_.nodes[trellis_.links[link].from].best_link)
    links.push_back(link);
  std::ranges::reverse(links);
  for (const int link : links) {
    const int arc = trellis_.links[link].arc;
    if (const int output = graph_.labels(arc).output; output != kEpsilon)
      path.outputs.push_back({output, static_cast<int>(path.pdfs.size())});
    if (graph_.move(arc).pdf < 0) continue;
    path.pdfs.push_back(graph_.move(arc).pdf);
    path.transition_ids.push_back(graph_.labels(arc).transition_id);
    path.scores.push_back(trellis_.links[link].score);
  }
  return path;
}

StateLattice BeamSearch::Finish() {
  if (states_.empty()) return {};
  bool is_complete = false;
  std::vector<float> slacks = EndCosts(is_complete);
  const auto best = std::ranges::min_element(slacks);
  for (const float least = *best; float& slack : slacks)
    slack = std::max(slack - least, Trellis::kLeastSlack);
  *best = 0;
  const std::vector<float> to_end = trellis_.Prune(slacks, options_.lattice_beam);
  std::vector<StateLattice::End> ends(states_.size());
  for (size_t i = 0; i < ends.size(); ++i)
    ends[i] = {slacks[i], is_complete ? graph_.FinalCostOf(states_[i]) : 0};
  states_.clear();
  return {graph_, trellis_, to_end, ends, frames_};
}

}  // namespace doppio

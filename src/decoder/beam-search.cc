#include "decoder/beam-search.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>

#include "base/error.h"

namespace doppio {
namespace {

// Where a limit on the tokens sets the beam, the next frame's gets this much more, so that the
// limit has some to choose from again.
constexpr float kBeamSlack = 0.5;
// Dead steps are not worth a pass before there are this many.
constexpr size_t kLeastStepsToSweep = 1 << 22;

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

void CheckScores(ConstMatrixView scores, int pdfs, bool may_have_more) {
  Require(scores.rows() == 0 || scores.cols() == pdfs || (may_have_more && scores.cols() > pdfs),
          "there are {} scores for a frame, but the graph needs {}; is the network for other "
          "HMMs, or is Kaldi's --transition-model missing?",
          scores.cols(), pdfs);
  for (int t = 0; t < scores.rows(); ++t) {
    int bad = 0;  // counted without a branch, so that the loop is vectorised
    for (const float score : scores.Row(t)) bad += score < kNever ? 0 : 1;
    Require(bad == 0, "frame {} has a score that is NaN or infinity", t);
    Require(std::ranges::any_of(scores.Row(t), [](float score) { return score > -kNever; }),
            "frame {} rules out every pdf", t);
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
  Require(min_active >= 0, "--min-active can't be negative");
  Require(max_active > 0, "--max-active must be positive");
}

BeamSearch::BeamSearch(const Graph& graph, const TransitionModel* model, float word_penalty)
    : start_(graph.start),
      pdfs_(graph.pdfs),
      may_have_more_pdfs_(graph.pdfs == 0),
      token_of_(graph.size()) {
  const int last_non_word = graph.marks_ends ? kPause : kEpsilon;
  const auto add_moves = [&](const Graph::State& state, bool of_epsilons) {
    for (const Arc& arc : state.arcs) {
      if ((arc.input == kEpsilon) != of_epsilons) continue;
      const int pdf = of_epsilons || model == nullptr ? arc.input - 1 : model->PdfOf(arc.input);
      pdfs_ = std::max(pdfs_, pdf + 1);
      moves_.push_back({pdf, arc.cost + (arc.output > last_non_word ? word_penalty : 0), arc.next});
      labels_.push_back({arc.input, arc.output});
    }
    return static_cast<int>(moves_.size());
  };
  for (const Graph::State& state : graph.states) {
    moves_of_.push_back({.first = static_cast<int>(moves_.size()),
                         .first_epsilon = add_moves(state, false),
                         .end = add_moves(state, true)});
    final_costs_.push_back(state.final_cost);
  }
}

void BeamSearch::KeepOnlyPathsThatCanEnd() {
  const int states = static_cast<int>(moves_of_.size());
  std::vector<std::vector<std::pair<int, int>>> ways_in(states);  // each a state, and its frames
  std::deque<int> nearest_first;
  frames_to_end_.assign(states, std::numeric_limits<int>::max());
  for (int state = 0; state < states; ++state) {
    const Moves moves = moves_of_[state];
    for (int arc = moves.first; arc < moves.end; ++arc)
      ways_in[moves_[arc].next].emplace_back(state, arc < moves.first_epsilon ? 1 : 0);
    if (final_costs_[state] == kNever) continue;
    frames_to_end_[state] = 0;
    nearest_first.push_back(state);
  }
  while (!nearest_first.empty()) {
    const int state = nearest_first.front();
    nearest_first.pop_front();
    for (const auto& [from, frames] : ways_in[state]) {
      if (frames_to_end_[state] + frames >= frames_to_end_[from]) continue;
      frames_to_end_[from] = frames_to_end_[state] + frames;
      nearest_first.insert(frames == 0 ? nearest_first.begin() : nearest_first.end(), from);
    }
  }
}

Path BeamSearch::Run(ConstMatrixView scores, const SearchOptions& options,
                     std::span<const int> min_active) {
  CheckScores(scores, pdfs_, may_have_more_pdfs_);
  steps_.clear();
  tokens_.clear();
  Offer({start_, 0, {-1, -1}});
  FollowEpsilons(kNever);

  double offset = 0;
  size_t steps_to_sweep = kLeastStepsToSweep;
  for (int t = 0; t < scores.rows() && !tokens_.empty(); ++t) {
    SearchOptions now = options;
    if (!min_active.empty()) now.min_active = min_active[t];
    frames_left_ = scores.rows() - 1 - t;
    offset += ReadFrame(scores.Row(t), now);
    if (steps_.size() < steps_to_sweep) continue;
    ForgetDeadSteps();
    steps_to_sweep = std::max(kLeastStepsToSweep, 2 * steps_.size());
  }
  Path path = BestPath();
  path.cost += offset;
  return path;
}

/// By how much an old token may be worse than the best, given costs_ that are relative to that.
float BeamSearch::Cutoff(const SearchOptions& options) {
  const auto within = std::ranges::count_if(costs_, [&](float c) { return c <= options.beam; });
  const int64_t kept =
      std::min<int64_t>(std::max<int64_t>(within, options.min_active), options.max_active);
  if (kept == within) return options.beam;
  if (kept >= std::ssize(costs_)) return kNever;
  std::ranges::nth_element(costs_, costs_.begin() + kept - 1);
  return costs_[kept - 1];
}

float BeamSearch::ReadFrame(ConstVectorView scores, const SearchOptions& options) {
  std::swap(tokens_, old_tokens_);
  tokens_.clear();
  const Token best = *std::ranges::min_element(old_tokens_, {}, &Token::cost);
  costs_.clear();
  for (const Token& token : old_tokens_) costs_.push_back(token.cost - best.cost);
  const float cutoff = Cutoff(options);
  const float beam = cutoff == options.beam ? cutoff : cutoff + kBeamSlack;
  const bool must_end = !frames_to_end_.empty();
  const auto cost_of = [&](const Move& move) {
    if (must_end && frames_to_end_[move.next] > frames_left_) return kNever;
    return move.cost - options.acoustic_scale * scores[move.pdf];
  };

  // The best token's moves give a first limit, so that few hopeless tokens are made.
  float limit = kNever;
  for (int arc = moves_of_[best.state].first; arc < moves_of_[best.state].first_epsilon; ++arc)
    limit = std::min(limit, cost_of(moves_[arc]) + beam);

  for (const Token& token : old_tokens_) {
    const float so_far = token.cost - best.cost;
    const Moves moves = moves_of_[token.state];
    if (so_far > cutoff || moves.first == moves.first_epsilon) continue;
    const int previous = Keep(token.last);
    for (int arc = moves.first; arc < moves.first_epsilon; ++arc) {
      const float cost = so_far + cost_of(moves_[arc]);
      if (cost >= limit) continue;
      limit = std::min(limit, cost + beam);
      Offer({moves_[arc].next, cost, {arc, previous}});
    }
  }
  FollowEpsilons(limit);
  return best.cost;
}

void BeamSearch::FollowEpsilons(float cutoff) {
  const auto has_epsilons = [&](int state) {
    return moves_of_[state].first_epsilon != moves_of_[state].end;
  };
  pending_.clear();
  for (int i = 0; i < std::ssize(tokens_); ++i) {
    if (has_epsilons(tokens_[i].state)) pending_.push_back(i);
  }
  for (size_t i = 0; i < pending_.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows
    const Token token = tokens_[pending_[i]];
    if (token.cost >= cutoff) continue;
    const int previous = Keep(token.last);
    for (int arc = moves_of_[token.state].first_epsilon; arc < moves_of_[token.state].end; ++arc) {
      const Move& move = moves_[arc];
      if (token.cost + move.cost >= cutoff) continue;
      const int index = Offer({move.next, token.cost + move.cost, {arc, previous}});
      if (index >= 0 && has_epsilons(move.next)) pending_.push_back(index);
    }
  }
}

inline int BeamSearch::Offer(const Token& token) {
  int& index = token_of_[token.state];
  if (index < std::ssize(tokens_) && tokens_[index].state == token.state) {
    if (tokens_[index].cost <= token.cost) return -1;
    tokens_[index] = token;
  } else {
    index = static_cast<int>(tokens_.size());
    tokens_.push_back(token);
  }
  return index;
}

inline int BeamSearch::Keep(Step step) {
  steps_.push_back(step);
  return static_cast<int>(steps_.size()) - 1;
}

/// Most paths are soon dropped, so memory follows the recording's length and not the beam.
void BeamSearch::ForgetDeadSteps() {
  constexpr int kDead = -1;
  std::vector<int> place(steps_.size(), kDead);
  for (const Token& token : tokens_) {
    for (int i = token.last.previous; i >= 0 && place[i] == kDead; i = steps_[i].previous)
      place[i] = i;
  }
  // A step's previous one comes before it, and so has already moved.
  const auto moved = [&](Step step) {
    return Step{step.arc, step.previous < 0 ? -1 : place[step.previous]};
  };
  int alive = 0;
  for (size_t i = 0; i < steps_.size(); ++i) {
    if (place[i] == kDead) continue;
    place[i] = alive;
    steps_[alive++] = moved(steps_[i]);
  }
  steps_.resize(alive);
  for (Token& token : tokens_) token.last = moved(token.last);
}

Path BeamSearch::BestPath() const {
  if (tokens_.empty()) return {};
  const auto ended = [&](const Token& token) { return token.cost + final_costs_[token.state]; };
  Token best = *std::ranges::min_element(tokens_, {}, ended);
  Path path{.cost = ended(best), .is_complete = ended(best) != kNever};
  if (!path.is_complete) {
    best = *std::ranges::min_element(tokens_, {}, &Token::cost);
    path.cost = best.cost;
  }

  std::vector<Labels> labels;
  for (Step step = best.last; step.arc >= 0; step = steps_[step.previous])
    labels.push_back(labels_[step.arc]);
  std::ranges::reverse(labels);
  for (const auto [input, output] : labels) {
    if (output != kEpsilon) path.outputs.push_back({output, static_cast<int>(path.inputs.size())});
    if (input != kEpsilon) path.inputs.push_back(input);
  }
  return path;
}

}  // namespace doppio

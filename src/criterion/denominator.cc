#include "criterion/denominator.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <tuple>
#include <utility>

namespace doppio {
namespace {

void CheckLabels(const Graph& graph, int pdfs) {
  constexpr int kMostPdfs = std::numeric_limits<decltype(DenominatorState::pdf)>::max();
  Require(pdfs <= kMostPdfs, "LF-MMI takes up to {} pdfs, but the model has {}", kMostPdfs, pdfs);
  Require(graph.inputs.empty() || std::ssize(graph.inputs) == pdfs,
          "the graph is for {} pdfs, but the model has {} outputs", graph.inputs.size(), pdfs);
  int needed = 0;
  for (const Graph::State& state : graph.states) {
    for (const Arc& arc : state.arcs) {
      Require(
          arc.input != kEpsilon,
          "an arc reads no frame, so this is no denominator graph; make-denominator writes one");
      needed = std::max(needed, arc.input);
    }
  }
  Require(needed <= pdfs, "the graph needs {} pdfs, but the model has {} outputs", needed, pdfs);
}

/// The sums run on floats, which paths that gain probability would overflow. Pushing a graph's
/// weights, as Kaldi does, leaves its states a little off 1.
void CheckProbabilities(const Graph& graph) {
  constexpr double kMostProbability = 2;
  for (int state = 0; state < graph.size(); ++state) {
    double sum = 0;
    for (const Arc& arc : graph.states[state].arcs) sum += std::exp(-double{arc.cost});
    Require(sum <= kMostProbability,
            "the probabilities of the arcs that leave state {} add up to {:g}, and not to about 1",
            state, sum);
  }
}

/// Or null. Any further self-loop counts as an ordinary arc.
const Arc* SelfLoop(const Graph& graph, int state) {
  const std::vector<Arc>& arcs = graph.states[state].arcs;
  const auto found = std::ranges::find(arcs, state, &Arc::next);
  return found == arcs.end() ? nullptr : &*found;
}

/// Those that a path can take, but for the self-loop.
std::vector<Arc> ArcsOnward(const Graph& graph, int state) {
  const Arc* loop = SelfLoop(graph, state);
  std::vector<Arc> arcs;
  for (const Arc& arc : graph.states[state].arcs) {
    if (&arc != loop && !std::isinf(arc.cost)) arcs.push_back(arc);
  }
  return arcs;
}

/// Nothing would keep the backward sums of the others in range.
std::vector<int> ReachableStates(const Graph& graph) {
  std::vector<int> states = {graph.start};
  std::vector<bool> is_known(graph.size());
  is_known[graph.start] = true;
  for (size_t i = 0; i < states.size(); ++i) {
    for (const Arc& arc : ArcsOnward(graph, states[i])) {
      if (is_known[arc.next]) continue;
      is_known[arc.next] = true;
      states.push_back(arc.next);
    }
  }
  return states;
}

/// `copies` are pairs of a state and a label.
void CheckSize(const Graph& graph, std::span<const std::pair<int, int>> copies) {
  Require(copies.size() <= kMostSparseColumns, "LF-MMI takes up to {} states, but there are {}",
          kMostSparseColumns, copies.size());
  constexpr size_t kMostGrowth = 16;
  constexpr size_t kFewArcs = 1'000'000;
  size_t arcs = 0;
  size_t copied = 0;
  for (const Graph::State& state : graph.states) arcs += state.arcs.size();
  for (const auto& copy : copies) copied += graph.states[copy.first].arcs.size();
  Require(copied <= std::max(kMostGrowth * arcs, kFewArcs),
          "so many pdfs enter each state that the {} arcs would become {}; in a graph from "
          "make-denominator, a state is entered by one",
          arcs, copied);
}

using Arcs = std::vector<std::vector<SparseEntry>>;

Arcs Reversed(const Arcs& arcs) {
  Arcs reversed(arcs.size());
  for (int from = 0; from < std::ssize(arcs); ++from) {
    for (const auto [to, probability] : arcs[from]) reversed[to].push_back({from, probability});
  }
  return reversed;
}

BasicSlicedMatrix<CuArray> ToDevice(Device& device, const SlicedMatrix& matrix) {
  return {{device, matrix.runs}, {device, matrix.groups}, matrix.format};
}

SlicedMatrixView ViewOf(const BasicSlicedMatrix<CuArray>& matrix) {
  return {matrix.runs, matrix.groups, matrix.format};
}

}  // namespace

Denominator::Denominator(const Graph& graph, int pdfs) : costs_(pdfs) {
  CheckLabels(graph, pdfs);
  CheckProbabilities(graph);
  SplitStates(graph);
  SortStates();
  FindInitial();
  FindCosts();
}

/// The ops need one pdf for all arcs into a state. So a state gets a copy for each pdf that enters
/// it, with all its arcs out. The graphs of LF-MMI's HMMs grow by about 1%.
void Denominator::SplitStates(const Graph& graph) {
  // Each is a state of the graph, and the label that enters it.
  std::vector<std::pair<int, int>> copies;
  for (const int state : ReachableStates(graph)) {
    for (const Arc& arc : ArcsOnward(graph, state)) copies.emplace_back(arc.next, arc.input);
  }
  constexpr int kAnyLabel = 1;  // for the start, which perhaps no arc enters
  copies.emplace_back(graph.start, kAnyLabel);
  std::ranges::sort(copies);
  copies.erase(std::ranges::unique(copies).begin(), copies.end());
  CheckSize(graph, copies);
  const auto number_of = [&](int state, int label) {
    return static_cast<int>(std::ranges::lower_bound(copies, std::pair(state, label)) -
                            copies.begin());
  };

  start_ = number_of(graph.start, kAnyLabel);
  for (const auto& [state, label] : copies) {
    const Arc* loop = SelfLoop(graph, state);
    states_.push_back({.pdf = static_cast<uint16_t>(label - 1),
                       .loop_pdf = static_cast<uint16_t>(loop != nullptr ? loop->input - 1 : 0),
                       .loop = loop != nullptr ? std::exp(-loop->cost) : 0});
    if (loop != nullptr) phones_.emplace(label - 1, loop->input - 1);
    std::vector<SparseEntry>& arcs = arcs_out_.emplace_back();
    for (const Arc& arc : ArcsOnward(graph, state))
      arcs.push_back({number_of(arc.next, arc.input), std::exp(-arc.cost)});
  }
}

/// A slice takes states with about equally many arcs. As neighbours, their sums are one access.
void Denominator::SortStates() {
  const Arcs arcs_in = Reversed(arcs_out_);
  std::vector<int> order(states_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int s) {
    return std::tuple(GroupsFor(arcs_in[s]), GroupsFor(arcs_out_[s]), states_[s].pdf);
  });
  std::vector<int> places(order.size());
  for (int place = 0; place < std::ssize(order); ++place) places[order[place]] = place;

  const std::vector<DenominatorState> states = states_;
  Arcs arcs_out = arcs_out_;
  for (size_t s = 0; s < states.size(); ++s) {
    for (SparseEntry& arc : arcs_out[s]) arc.column = places[arc.column];
    states_[places[s]] = states[s];
    arcs_out_[places[s]] = std::move(arcs_out[s]);
  }
  start_ = places[start_];
}

/// A chunk may come from anywhere in an utterance. As in Kaldi, it starts in the mean distribution
/// of the graph's first 100 frames.
void Denominator::FindInitial() {
  constexpr int kFrames = 100;
  const size_t count = states_.size();
  std::vector<double> now(count);
  now[start_] = 1;
  std::vector<double> mean(count);
  for (int t = 0; t < kFrames; ++t) {
    std::vector<double> next(count);
    for (size_t s = 0; s < count; ++s) {
      next[s] += states_[s].loop * now[s];
      for (const auto [to, probability] : arcs_out_[s]) next[to] += probability * now[s];
    }
    const double total = std::reduce(next.begin(), next.end());
    Require(total > 0 && std::isfinite(total), "the graph has no path of {} frames", t + 1);
    for (size_t s = 0; s < count; ++s) mean[s] += std::exchange(now[s], next[s] / total) / kFrames;
  }
  for (size_t s = 0; s < count; ++s) {
    states_[s].initial = static_cast<float>(mean[s]);
    for (const auto [to, probability] : arcs_out_[s])
      states_[to].leaked_in += probability * states_[s].initial;
  }
}

void Denominator::FindCosts() {
  constexpr double kLeastShare = 1e-10;  // for a pdf that the graph lacks
  std::vector<double> shares(costs_.size());
  std::vector<double> weighted_costs(costs_.size());
  for (size_t s = 0; s < states_.size(); ++s) {
    const auto add = [&](int pdf, double probability) {
      if (probability == 0) return;
      shares[pdf] += states_[s].initial * probability;
      weighted_costs[pdf] -= states_[s].initial * probability * std::log(probability);
    };
    add(states_[s].loop_pdf, states_[s].loop);
    for (const auto [to, probability] : arcs_out_[s]) add(states_[to].pdf, probability);
  }
  entropy_ = std::reduce(weighted_costs.begin(), weighted_costs.end()) /
             std::reduce(shares.begin(), shares.end());
  for (size_t pdf = 0; pdf < costs_.size(); ++pdf) {
    const double first = -std::log(std::max(shares[pdf], kLeastShare));
    costs_[pdf] = {static_cast<float>(first),
                   static_cast<float>(shares[pdf] > 0 ? weighted_costs[pdf] / shares[pdf] : first)};
  }
}

void Denominator::CopyTo(Device& device) {
  device_states_ = {device, states_};
  device_arcs_in_ = ToDevice(device, SliceRows(Reversed(arcs_out_)));
  device_arcs_out_ = ToDevice(device, SliceRows(arcs_out_));
  device_costs_ = {device, costs_};
}

DenominatorView Denominator::view() const {
  return {device_states_, ViewOf(device_arcs_in_), ViewOf(device_arcs_out_)};
}

}  // namespace doppio

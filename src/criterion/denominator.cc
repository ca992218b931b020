#include "criterion/denominator.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

namespace doppio {

Denominator::Denominator(const Graph& graph, int pdfs) : costs_(pdfs) {
  Require(graph.inputs.empty() || std::ssize(graph.inputs) == pdfs,
          "the graph is for {} pdfs, but the model has {} outputs", graph.inputs.size(), pdfs);
  std::map<std::pair<int, int>, std::vector<WeightedIndex>> by_state_and_pdf;
  int needed = 0;
  for (int state = 0; state < graph.size(); ++state) {
    for (const Arc& arc : graph.states[state].arcs) {
      Require(
          arc.input != kEpsilon,
          "an arc reads no frame, so this is no denominator graph; make-denominator writes one");
      needed = std::max(needed, arc.input);
      by_state_and_pdf[{arc.next, arc.input - 1}].push_back({state, std::exp(-arc.cost)});
    }
  }
  Require(needed <= pdfs, "the graph needs {} pdfs, but the model has {} outputs", needed, pdfs);
  for (auto& [key, arcs] : by_state_and_pdf) {
    bundles_.push_back({key.first, key.second});
    arcs_in_.push_back(std::move(arcs));
  }
  FindInitial(graph);
  FindCosts(graph);
}

/// A chunk may come from anywhere in an utterance. As in Kaldi, it starts in the mean distribution
/// of the graph's first 100 frames.
void Denominator::FindInitial(const Graph& graph) {
  constexpr int kFrames = 100;
  std::vector<double> now(graph.size());
  now[graph.start] = 1;
  std::vector<double> mean(graph.size());
  for (int t = 0; t < kFrames; ++t) {
    std::vector<double> next(graph.size());
    for (int b = 0; b < bundles(); ++b) {
      for (const auto [from, probability] : arcs_in_[b])
        next[bundles_[b].state] += probability * now[from];
    }
    const double total = std::reduce(next.begin(), next.end());
    Require(total > 0 && std::isfinite(total), "the graph has no path of {} frames", t + 1);
    for (int state = 0; state < graph.size(); ++state)
      mean[state] += std::exchange(now[state], next[state] / total) / kFrames;
  }
  initial_.assign(mean.begin(), mean.end());
}

void Denominator::FindCosts(const Graph& graph) {
  constexpr double kLeastShare = 1e-10;  // for a pdf that the graph lacks
  std::vector<double> shares(costs_.size());
  std::vector<double> weighted_costs(costs_.size());
  for (int state = 0; state < graph.size(); ++state) {
    for (const Arc& arc : graph.states[state].arcs) {
      if (arc.cost == kNever) continue;
      const double share = initial_[state] * std::exp(-arc.cost);
      shares[arc.input - 1] += share;
      weighted_costs[arc.input - 1] += share * arc.cost;
    }
  }
  entropy_ = std::reduce(weighted_costs.begin(), weighted_costs.end()) /
             std::reduce(shares.begin(), shares.end());
  for (size_t pdf = 0; pdf < costs_.size(); ++pdf) {
    const double first = -std::log(std::max(shares[pdf], kLeastShare));
    costs_[pdf] = {static_cast<float>(first),
                   static_cast<float>(shares[pdf] > 0 ? weighted_costs[pdf] / shares[pdf] : first)};
  }
}

Denominator::DeviceRows::DeviceRows(Device& device, const Rows& rows) {
  std::vector<int> host_starts = {0};
  std::vector<WeightedIndex> host_entries;
  for (const std::vector<WeightedIndex>& row : rows) {
    host_entries.insert(host_entries.end(), row.begin(), row.end());
    host_starts.push_back(static_cast<int>(host_entries.size()));
  }
  starts = CuArray<int>(device, host_starts);
  entries = CuArray<WeightedIndex>(device, host_entries);
}

void Denominator::CopyTo(Device& device) {
  Rows arcs_out(states());
  Rows of_states(states());
  Rows of_pdfs(costs_.size());
  for (int b = 0; b < bundles(); ++b) {
    for (const auto [from, probability] : arcs_in_[b]) arcs_out[from].push_back({b, probability});
    of_states[bundles_[b].state].push_back({b, 1});
    of_pdfs[bundles_[b].pdf].push_back({b, 1});
  }
  device_initial_ = CuVector(device, initial_);
  device_bundles_ = CuArray<ArcBundle>(device, bundles_);
  device_costs_ = CuArray<PdfCosts>(device, costs_);
  device_arcs_in_ = {device, arcs_in_};
  arcs_out_ = {device, arcs_out};
  bundles_of_states_ = {device, of_states};
  bundles_of_pdfs_ = {device, of_pdfs};
}

DenominatorView Denominator::view() const {
  return {device_initial_,  device_bundles_,           device_arcs_in_.view(),
          arcs_out_.view(), bundles_of_states_.view(), bundles_of_pdfs_.view()};
}

}  // namespace doppio

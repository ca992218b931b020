#include "hmm/phone-model.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "hmm/lfmmi-hmms.h"

namespace doppio {
namespace {

double Total(const std::map<int, double>& counts) {
  double total = 0;
  for (const auto& [phone, count] : counts) total += count;
  return total;
}

void AddTo(std::map<int, double>& sums, const std::map<int, double>& counts) {
  for (const auto& [phone, count] : counts) sums[phone] += count;
}

}  // namespace

void PhoneModel::Add(std::span<const int> phones) {
  History history = {hmms_.edge(), hmms_.edge(), hmms_.edge()};
  for (const int phone : phones) {
    ++counts_[history][phone];
    history = {history[1], history[2], phone};
  }
  ++counts_[history][hmms_.edge()];
}

/// A history's gain is the log likelihood that its own counts add to those of its last two phones.
std::map<PhoneModel::History, PhoneModel::Counts> PhoneModel::KeptHistories(
    int long_histories) const {
  std::map<History, Counts> trigrams;
  for (const auto& [history, counts] : counts_) AddTo(trigrams[Shortened(history)], counts);
  std::vector<std::pair<double, History>> by_gain;
  for (const auto& [history, counts] : counts_) {
    const Counts& shorter = trigrams.at(Shortened(history));
    const double ratio = Total(shorter) / Total(counts);
    double gain = 0;
    for (const auto& [phone, count] : counts)
      gain += count * std::log(ratio * count / shorter.at(phone));
    by_gain.emplace_back(gain, history);
  }
  std::ranges::sort(by_gain, std::greater());

  std::map<History, Counts> kept;
  for (int rank = 0; const auto& [gain, history] : by_gain)
    AddTo(kept[rank++ < long_histories && gain > 0 ? history : Shortened(history)],
          counts_.at(history));
  return kept;
}

// A state is a history. It has the loop of its last phone, and each arc reads a phone's first
// frame.
Graph PhoneModel::DenominatorGraph(int long_histories) const {
  const std::map<History, Counts> kept = KeptHistories(long_histories);
  Graph graph;
  for (int pdf = 0; pdf < hmms_.pdfs(); ++pdf) graph.inputs.push_back({pdf, 0, 0});
  std::map<History, int> states;
  for (const auto& [history, counts] : kept) states[history] = graph.AddState();
  const auto state_of = [&](const History& history) {
    return states.at(states.contains(history) ? history : Shortened(history));
  };
  const auto add_arc = [&](int from, int pdf, double cost, int to) {
    graph.AddArc(from, {pdf + 1, pdf + 1, static_cast<float>(cost), to});
  };

  const int edge = hmms_.edge();
  graph.start = state_of({edge, edge, edge});
  for (const auto& [history, counts] : kept) {
    const int state = states.at(history);
    const auto [oldest, left, last] = history;
    const double leaving = last == edge ? 0 : std::numbers::ln2;  // costs as much as staying
    if (last != edge) add_arc(state, PdfsOf(hmms_, left, last).loop, leaving, state);
    const double total = Total(counts);
    for (const auto& [phone, count] : counts) {
      const double cost = leaving + std::log(total / count);
      if (phone == edge) {
        graph.states[state].final_cost = static_cast<float>(cost);
      } else {
        add_arc(state, PdfsOf(hmms_, last, phone).first, cost, state_of({left, last, phone}));
      }
    }
  }
  return graph;
}

}  // namespace doppio

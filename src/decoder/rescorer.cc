#include "decoder/rescorer.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "base/words.h"
#include "fst/symbol-file.h"
#include "hmm/lexicon.h"

namespace doppio {
namespace {

constexpr int kAbsent = NgramModel::kAbsent;
using Step = NgramStates::Step;

/// As the model defines it: backs off only where there is no n-gram.
Step ExactStep(const NgramStates& states, int state, int word) {
  for (float cost = 0; cost != kNever;) {
    if (const Step step = states.TakeWord(state, word); step.cost != kNever)
      return {step.state, cost + step.cost};
    const Step shorter = states.BackOff(state);
    state = shorter.state;
    cost += shorter.cost;
  }
  return {state, kNever};
}

/// By any number of back-offs. The result is sorted by state, and has each once.
std::vector<Step> AllSteps(const NgramStates& states, std::span<const Step> starts, int word) {
  std::vector<Step> steps;
  for (Step at : starts) {
    while (at.cost != kNever) {
      if (const Step step = states.TakeWord(at.state, word); step.cost != kNever)
        steps.push_back({step.state, at.cost + step.cost});
      const Step shorter = states.BackOff(at.state);
      at = {shorter.state, at.cost + shorter.cost};
    }
  }
  std::ranges::sort(steps, {}, [](const Step& step) { return std::pair(step.state, step.cost); });
  steps.erase(std::ranges::unique(steps, {}, &Step::state).begin(), steps.end());
  return steps;
}

}  // namespace

Rescorer::Rescorer(const NgramModel& old_model, const NgramModel& new_model,
                   std::span<const std::string> words)
    : old_(old_model), new_(new_model), names_(words) {
  for (const std::string& name : words) words_.push_back(Find(NormalisedIfUtf8(name)));
  unknown_word_ = std::max(Find("<unk>").in_new, Find("<UNK>").in_new);
}

Rescorer::Word Rescorer::Find(std::string_view name) const {
  return {old_.model().words().Find(name).value_or(kAbsent),
          new_.model().words().Find(name).value_or(kAbsent)};
}

Rescorer::Word Rescorer::CountWord(int number) {
  const std::string name = NameOfWord(number, names_);
  Word word = words_[number];
  ++word_arcs_;
  if (word.in_old != kAbsent && word.in_new != kAbsent) return word;
  missing_words_.Add(name);
  ++missing_arcs_;
  if (word.in_new == kAbsent) word.in_new = unknown_word_;
  return word;
}

void Rescorer::ReportMissingWords() const {
  if (missing_arcs_ == 0) return;
  Require(2 * missing_arcs_ <= word_arcs_,
          "a language model lacks most of the lattices' words, such as {}; do all use the same "
          "case, and is this the graph's table of words?",
          Quoted(missing_words_[0]));
  Warn(
      "{} word(s) of the lattices, such as {}, are not in both language models. They keep their "
      "costs, unless the old one has them and the new one has <unk> to stand for them",
      missing_words_.size(), Quoted(missing_words_[0]));
}

float Rescorer::Advance(History& history, Word word) const {
  const Step step = ExactStep(new_, history.new_state, word.in_new);
  history = {AllSteps(old_, history.old_states, word.in_old), step.state};
  if (history.old_states.empty()) {
    history.old_states = {{NgramModel::kEmpty, 0}};
    return 0;
  }
  const float old_cost = std::ranges::min(history.old_states, {}, &Step::cost).cost;
  for (Step& old_state : history.old_states) old_state.cost -= old_cost;
  if (word.in_new == kAbsent) return 0;
  // A word that the new model rules out gets a finite cost, so that the lattice keeps a path.
  return std::min(step.cost, -NgramModel::kImpossible * std::numbers::ln10_v<float>) - old_cost;
}

Lattice Rescorer::Run(const Lattice& lattice) {
  Lattice result;
  if (lattice.empty()) return result;
  Numbering<std::vector<int>> keys;
  std::vector<std::pair<int, History>> origins;  // of the result's states
  const auto state_at = [&](int state, History history) {
    constexpr float kStepsInCost = 1024;  // costs that are nearer count as equal
    std::vector<int> key = {state, history.new_state};
    for (const auto [old_state, cost] : history.old_states)
      key.insert(key.end(), {old_state, static_cast<int>(std::lround(cost * kStepsInCost))});
    const auto [number, is_new] = keys.Add(key);
    if (is_new) origins.emplace_back(state, std::move(history));
    return number;
  };

  const Step start = new_.Start();
  state_at(0, {{old_.Start()}, start.state});
  while (result.size() < keys.size()) {
    const int from = result.AddState();
    for (LatticeArc arc : lattice.arcs[origins[from].first]) {
      History history = origins[from].second;
      const bool ends = arc.next == lattice.last();
      if (ends || arc.word != kEpsilon)
        arc.graph_cost += Advance(history, ends ? Find(kSentenceEnd) : CountWord(arc.word));
      if (from == 0 && start.cost != kNever) arc.graph_cost += start.cost;
      arc.next = ends ? Lattice::kEnd : state_at(arc.next, std::move(history));
      result.arcs[from].push_back(std::move(arc));
    }
  }
  result.Sort();
  return result;
}

}  // namespace doppio

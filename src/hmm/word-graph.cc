#include "hmm/word-graph.h"

#include <map>
#include <numbers>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "hmm/missing-words.h"

namespace doppio {
namespace {

using History = std::vector<int>;

float CostOf(float log10) {
  return log10 <= NgramModel::kImpossible ? kNever : -log10 * std::numbers::ln10_v<float>;
}

/// The states of a model's graph: the empty history, and each that an n-gram continues.
class Histories {
 public:
  explicit Histories(const NgramModel& model) : model_(model), states_{{History(), 0}} {
    for (const auto& [ngram, scores] : model.ngrams)
      states_.emplace(History(ngram.begin(), ngram.end() - 1), size());
  }

  int size() const { return static_cast<int>(states_.size()); }
  const std::map<History, int>& states() const { return states_; }

  float BackOffCost(const History& history) const {
    const auto entry = model_.ngrams.find(history);
    return entry == model_.ngrams.end() ? 0 : CostOf(entry->second.back_off);
  }

  /// An arc to the longest end of `words` that has a state. Whatever follows backs off from the
  /// longer ones, so this arc pays for that.
  Arc ArcTo(std::span<const int> words, int label, float cost) const {
    for (;; words = words.subspan(1)) {
      const History history(words.begin(), words.end());
      if (states_.contains(history)) return {label, label, cost, states_.at(history)};
      cost += BackOffCost(history);
    }
  }

 private:
  const NgramModel& model_;
  std::map<History, int> states_;
};

}  // namespace

Graph WordGraphOf(const NgramModel& model, std::string_view model_name, const Lexicon& lexicon) {
  const Histories histories(model);
  Graph graph{.states = std::vector<Graph::State>(histories.size())};
  const auto add_if_possible = [&](int from, Arc arc) {
    if (arc.cost != kNever) graph.AddArc(from, arc);
  };

  MissingWords missing;
  for (const auto& [ngram, scores] : model.ngrams) {
    const int from = histories.states().at({ngram.begin(), ngram.end() - 1});
    const std::string& word = model.words[ngram.back()];
    const float cost = CostOf(scores.probability);
    if (word == kSentenceEnd) {
      graph.states[from].final_cost = cost;
    } else if (const std::optional<int> label = lexicon.FindSpoken(word)) {
      add_if_possible(from, histories.ArcTo(ngram, *label, cost));
    } else if (!IsUnspoken(word)) {
      missing.Add(word);
    }
  }
  missing.Report(model_name, lexicon.name());
  MissingWords unmodelled;
  for (const std::string& word : lexicon.words().names()) {
    if (lexicon.FindSpoken(word) && !model.words.Find(word)) unmodelled.Add(word);
  }
  unmodelled.Report(lexicon.name(), model_name, "; --add-words gives them a probability");

  for (const auto& [history, from] : histories.states()) {
    if (history.empty()) continue;
    add_if_possible(from, histories.ArcTo(std::span(history).subspan(1), kEpsilon,
                                          histories.BackOffCost(history)));
  }

  const std::optional<int> start = model.words.Find(kSentenceStart);
  const Arc first = histories.ArcTo(start ? History{*start} : History(), kEpsilon, 0);
  graph.start = first.next;
  if (first.cost != 0) add_if_possible(graph.start = graph.AddState(), first);
  return graph;
}

Graph WordGraphOf(std::span<const std::string> transcript, const Lexicon& lexicon) {
  Graph graph;
  int last = graph.AddState();
  for (const std::string& word : transcript) {
    if (word == kSentenceStart || word == kSentenceEnd) continue;
    const std::optional<int> label = word == kPauseWord ? kPause : lexicon.FindSpoken(word);
    if (!label) Fail("{} lacks the word {}", lexicon.name(), Quoted(word));
    const int next = graph.AddState();
    graph.AddArc(last, {*label, *label, 0, next});
    last = next;
  }
  graph.states[last].final_cost = 0;
  return graph;
}

}  // namespace doppio

#include "hmm/word-graph.h"

#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "hmm/missing-words.h"
#include "hmm/ngram-states.h"

namespace doppio {
namespace {

/// For each of the model's words, its number in the lexicon, or kEpsilon if it has none.
std::vector<int> LabelsOf(const NgramModel& model, std::string_view model_name,
                          const Lexicon& lexicon) {
  std::vector<int> labels;
  MissingWords missing;
  for (const std::string& word : model.words().names()) {
    labels.push_back(lexicon.FindSpoken(word).value_or(kEpsilon));
    // Most toolkits give each model an <unk>, which a recogniser does well without.
    if (labels.back() == kEpsilon && !IsUnspoken(word) && word != "<unk>") missing.Add(word);
  }
  missing.Report(model_name, lexicon.name());
  MissingWords unmodelled;
  for (const std::string& word : lexicon.words().names()) {
    if (lexicon.FindSpoken(word) && !model.words().Find(word)) unmodelled.Add(word);
  }
  unmodelled.Report(
      lexicon.name(), model_name,
      "; give them a probability with change-words.sh --add, or make-graph --add-words");
  return labels;
}

/// Drops the arcs to states from which no sentence ends.
void RemoveDeadEnds(Graph& graph) {
  std::vector<std::vector<int>> sources(graph.size());
  std::vector<bool> can_end(graph.size());
  std::vector<int> found;
  const auto note = [&](int state) {
    if (!can_end[state]) found.push_back(state);
    can_end[state] = true;
  };
  for (int state = 0; state < graph.size(); ++state) {
    for (const Arc& arc : graph.states[state].arcs) sources[arc.next].push_back(state);
    if (graph.states[state].final_cost != kNever) note(state);
  }
  while (!found.empty()) {
    const int state = found.back();
    found.pop_back();
    for (const int source : sources[state]) note(source);
  }
  for (Graph::State& state : graph.states)
    std::erase_if(state.arcs, [&](const Arc& arc) { return !can_end[arc.next]; });
}

}  // namespace

Graph WordGraphOf(const NgramModel& model, std::string_view model_name, const Lexicon& lexicon) {
  const std::vector<int> labels = LabelsOf(model, model_name, lexicon);
  const NgramStates states(model);
  Graph graph;
  std::vector<int> state_of(model.size());
  for (int ngram = 0; ngram < model.size(); ++ngram) {
    if (states.IsState(ngram)) state_of[ngram] = graph.AddState();
  }
  const auto add = [&](int from, int label, NgramStates::Step step) {
    if (step.cost != kNever) graph.AddArc(from, {label, label, step.cost, state_of[step.state]});
  };

  const std::optional<int> end = model.words().Find(kSentenceEnd);
  for (int ngram = 1; ngram < model.size(); ++ngram) {
    const int from = state_of[model.HistoryOf(ngram)];
    const int word = model.WordOf(ngram);
    if (word == end) graph.states[from].final_cost = states.Take(ngram).cost;
    if (labels[word] != kEpsilon) add(from, labels[word], states.Take(ngram));
    if (states.IsState(ngram)) add(state_of[ngram], kEpsilon, states.BackOff(ngram));
  }
  const NgramStates::Step first = states.Start();
  graph.start = state_of[first.state];
  if (first.cost != 0) add(graph.start = graph.AddState(), kEpsilon, first);
  RemoveDeadEnds(graph);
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

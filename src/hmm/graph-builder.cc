#include "hmm/graph-builder.h"

#include <algorithm>
#include <array>
#include <map>
#include <numbers>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "fst/openfst.h"

namespace doppio {
namespace {

constexpr float kPauseCost = std::numbers::ln2_v<float>;

/// Adds a path that reads each of `units` + 1 and then does what `last` does. Its cost comes first.
/// With `blanks`, silence may stand between two units.
void AddChain(Graph& graph, int from, std::span<const int> units, Arc last, bool blanks = false) {
  for (size_t i = 0; i < units.size(); ++i) {
    const Arc step{units[i] + 1, kEpsilon, std::exchange(last.cost, 0), graph.AddState()};
    if (blanks && i > 0) {
      const int after_blank = graph.AddState();
      graph.AddArc(from, {kSilence + 1, kEpsilon, 0, after_blank});
      graph.AddArc(after_blank, step);
    }
    graph.AddArc(std::exchange(from, step.next), step);
  }
  graph.AddArc(from, last);
}

/// Gives a state of `graph` to each key that is asked for, and lists the keys in that order.
template <typename Key>
class StatesByKey {
 public:
  explicit StatesByKey(Graph& graph) : graph_(graph) {}

  int operator[](const Key& key) {
    const auto [entry, is_new] = states_.try_emplace(key, graph_.size());
    if (is_new) unvisited_.emplace_back(key, graph_.AddState());
    return entry->second;
  }

  /// Calls visit(key, state) once for each, also for those that it asks for itself.
  template <typename Visit>
  void VisitAll(const Visit& visit) {
    while (!unvisited_.empty()) {
      const auto [key, state] = unvisited_.back();
      unvisited_.pop_back();
      visit(key, state);
    }
  }

 private:
  Graph& graph_;
  std::map<Key, int> states_;
  std::vector<std::pair<Key, int>> unvisited_;
};

/// Replaces phones by their states. Those depend on the next phone, which is not known yet, so a
/// path guesses it, and may go on only as it has guessed.
class PhoneExpander {
 public:
  PhoneExpander(const Graph& phones, const HmmSet& hmms)
      : phones_(phones), hmms_(hmms), followers_(phones.size()), states_(result_) {}

  Graph Run() && {
    result_.start = states_[{phones_.start, {kSilence, kAnything}}];
    states_.VisitAll([&](Place place, int state) {
      const Graph::State& source = phones_.states[place.first];
      const Neighbours around = place.second;
      if (Allows(around, kSilence)) result_.states[state].final_cost = source.final_cost;
      for (const Arc& arc : source.arcs) {
        if (arc.input != kEpsilon) {
          if (Allows(around, ContextOf(arc.input - 1))) AddPhone(state, around.left, arc);
        } else if (std::ranges::any_of(Followers(arc.next),
                                       [&](int next) { return Allows(around, next); })) {
          result_.AddArc(state, {kEpsilon, arc.output, arc.cost, states_[{arc.next, around}]});
        }
      }
    });
    return std::move(result_);
  }

 private:
  /// A state of the phones' graph, with the phone before it and the guess of the one after.
  using Place = std::pair<int, Neighbours>;
  static constexpr int kAnything = -1;

  static bool Allows(Neighbours around, int next) {
    return around.right == next || around.right == kAnything;
  }

  /// Without trees all neighbours are alike, and there is nothing to guess.
  int ContextOf(int phone) const { return hmms_.has_context() ? phone : kSilence; }

  /// The contexts that can come next, with silence for the end.
  const std::vector<int>& Followers(int state) {
    std::vector<int>& followers = followers_[state];
    if (!followers.empty()) return followers;
    if (phones_.states[state].final_cost != kNever) followers.push_back(kSilence);
    for (const Arc& arc : phones_.states[state].arcs) {
      if (arc.input != kEpsilon) {
        followers.push_back(ContextOf(arc.input - 1));
      } else {
        std::ranges::copy(Followers(arc.next), std::back_inserter(followers));
      }
    }
    std::ranges::sort(followers);
    followers.erase(std::ranges::unique(followers).begin(), followers.end());
    followers.shrink_to_fit();
    return followers;
  }

  void AddPhone(int from, int left, const Arc& arc) {
    const int phone = arc.input - 1;
    // Guesses that give the same pdfs share all states but the last.
    std::map<std::vector<int>, int> state_after;
    for (const int right : Followers(arc.next)) {
      std::vector<int> pdfs;
      int at = from;
      for (int state = 0; state < hmms_.states(); ++state) {
        pdfs.push_back(hmms_.PdfOf({phone, state}, {left, right}));
        Arc step{pdfs.back() + 1, kEpsilon, state == 0 ? arc.cost : 0, 0};
        if (state + 1 == hmms_.states()) {
          step.next = states_[{arc.next, {ContextOf(phone), right}}];
          result_.AddArc(at, step);
        } else if (state_after.try_emplace(pdfs, result_.size()).second) {
          step.next = result_.AddState();
          result_.AddArc(std::exchange(at, step.next), step);
        } else {
          at = state_after[pdfs];
        }
      }
    }
  }

  const Graph& phones_;
  const HmmSet& hmms_;
  std::vector<std::vector<int>> followers_;  // of each state, once they are known
  Graph result_;
  StatesByKey<Place> states_;
};

/// Lets each input repeat. A state can loop on only one, so it is split by the input that led to
/// it. Under CTC two equal inputs in a row are one phone, so no arc may read the last one again,
/// not even after a word's end.
Graph WithLoops(const Graph& graph, bool is_ctc) {
  Graph result{.marks_ends = true};
  using Key = std::tuple<int, int, int>;  // the state, the input to loop on, and the one to bar
  StatesByKey<Key> states(result);
  result.start = states[{graph.start, kEpsilon, kEpsilon}];
  states.VisitAll([&](Key key, int state) {
    const auto [source, last_input, barred] = key;
    result.states[state].final_cost = graph.states[source].final_cost;
    if (last_input != kEpsilon) result.AddArc(state, {last_input, kEpsilon, 0, state});
    for (Arc arc : graph.states[source].arcs) {
      if (arc.input != kEpsilon && arc.input == barred) continue;
      const int to_bar = is_ctc && arc.input != kSilence + 1 ? arc.input : kEpsilon;
      arc.next = states[{arc.next, arc.input, arc.input == kEpsilon ? barred : to_bar}];
      result.AddArc(state, arc);
    }
  });
  return result;
}

}  // namespace

// Only there does a pause end on the first pdf: an HMM's silence has a later state.
bool IsForCtc(const Graph& graph) {
  return graph.marks_ends && std::ranges::any_of(graph.states, [](const Graph::State& state) {
           return std::ranges::count(state.arcs, kPause, &Arc::output) > 0 &&
                  std::ranges::count(state.arcs, kBlankPhone + 1, &Arc::input) > 0;
         });
}

void GraphOptions::Register(CommandLine& command_line) {
  command_line.Add("optional-silence", &optional_silence,
                   "Allow pauses before, between and after the words");
}

GraphBuilder::GraphBuilder(std::string_view hmms_rxfilename, std::string_view lexicon_rxfilename,
                           const GraphOptions& options)
    : hmms_(HmmSet::Read(hmms_rxfilename)),
      lexicon_(lexicon_rxfilename, &hmms_.phones()),
      options_(options) {
  Require(options.optional_silence || !hmms_.is_ctc(),
          "{} is for CTC, which needs its blanks between words; leave --optional-silence out",
          hmms_rxfilename);
}

Graph GraphBuilder::BuildPlain(const Graph& words) const {
  const Graph phones = SpellOut(words);
  return WithLoops(PhoneExpander(phones, hmms_).Run(), hmms_.is_ctc());
}

Graph GraphBuilder::BuildCompact(const Graph& words) const {
  // Each word's own label ends it, so paths that sound alike part there, and homophones need no
  // symbols to tell them apart.
  Graph graph = SpellOut(words);
  DeterminizeAndMinimize(graph);
  const auto has_word = [](const Graph::State& state) {
    return std::ranges::any_of(state.arcs, [](const Arc& arc) { return arc.output > kPause; });
  };
  Require(std::ranges::any_of(graph.states, has_word),
          "the grammar has no sentence that is made of the words of {} and ends in {}",
          lexicon_.name(), kSentenceEnd);
  graph = PhoneExpander(graph, hmms_).Run();
  DeterminizeAndMinimize(graph);
  graph = WithLoops(graph, hmms_.is_ctc());
  graph.words = lexicon_.words().names();
  graph.pdfs = hmms_.pdfs();
  return graph;
}

/// The result reads phone + 1. Its first states are those of `words`.
Graph GraphBuilder::SpellOut(const Graph& words) const {
  const std::array silence = {kSilence};
  Graph phones{.states = std::vector<Graph::State>(words.size()), .start = words.start};
  for (int state = 0; state < words.size(); ++state) {
    phones.states[state].final_cost = words.states[state].final_cost;
    if (options_.optional_silence)
      AddChain(phones, state, silence, {kEpsilon, kPause, hmms_.is_ctc() ? 0 : kPauseCost, state});
    for (const Arc& arc : words.states[state].arcs) {
      const Arc mark{kEpsilon, arc.output, arc.cost, arc.next};
      if (arc.output == kEpsilon) phones.AddArc(state, mark);
      if (arc.output == kPause) AddChain(phones, state, silence, mark);
      for (const auto& [spoken, cost] : lexicon_.Pronunciations(arc.output)) {
        AddChain(phones, state, spoken, {kEpsilon, arc.output, arc.cost + cost, arc.next},
                 /*blanks=*/hmms_.is_ctc());
      }
    }
  }
  return phones;
}

}  // namespace doppio

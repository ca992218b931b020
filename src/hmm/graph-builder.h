// Turns a graph of words into the WFST that a search follows frame by frame: words become phones,
// and phones the states of their HMMs. The result writes each word where it ends.
#pragma once

#include <functional>
#include <string_view>

#include "base/command-line.h"
#include "fst/graph.h"
#include "hmm/hmm-arcs.h"
#include "hmm/lexicon.h"

namespace doppio {

struct GraphOptions {
  bool optional_silence = true;
  bool transition_ids = false;  // as inputs, even where pdf + 1 would do

  void Register(CommandLine& command_line);
};

/// Whether a graph of ours was built from HMMs for CTC.
bool IsForCtc(const Graph& graph);

class GraphBuilder {
 public:
  GraphBuilder(std::string_view hmms_rxfilename, std::string_view lexicon_rxfilename,
               const GraphOptions& options);
  GraphBuilder(HmmSet hmms, std::string_view lexicon_rxfilename, const GraphOptions& options);
  GraphBuilder(const GraphBuilder&) = delete;
  GraphBuilder& operator=(const GraphBuilder&) = delete;

  const HmmSet& hmms() const { return hmms_; }
  const TransitionModel& transition_model() const { return arcs_.model(); }
  const Lexicon& lexicon() const { return lexicon_; }
  const GraphOptions& options() const { return options_; }

  /// The result has no names for its words. `show_progress` is given its states so far.
  Graph Build(const Graph& words, const std::function<void(int)>& show_progress = nullptr) const;

 private:
  HmmSet hmms_;
  Lexicon lexicon_;
  GraphOptions options_;
  HmmArcs arcs_;
};

}  // namespace doppio

// Turns a graph of words into one that a search can follow frame by frame: words become phones,
// phones become the states of their HMMs, and each state gets its loop.
//
// The result reads pdf + 1 for each frame, and writes each word where it ends.
#pragma once

#include <string_view>

#include "base/command-line.h"
#include "fst/graph.h"
#include "hmm/hmm-set.h"
#include "hmm/lexicon.h"

namespace doppio {

struct GraphOptions {
  bool optional_silence = true;

  void Register(CommandLine& command_line);
};

/// Whether a graph of ours was built from HMMs for CTC.
bool IsForCtc(const Graph& graph);

class GraphBuilder {
 public:
  GraphBuilder(std::string_view hmms_rxfilename, std::string_view lexicon_rxfilename,
               const GraphOptions& options);

  const HmmSet& hmms() const { return hmms_; }
  const Lexicon& lexicon() const { return lexicon_; }
  const GraphOptions& options() const { return options_; }

  /// For a graph that is searched once, and so not worth making small. It has no names.
  Graph BuildPlain(const Graph& words) const;
  /// The same paths at the same costs, sharing their beginnings and ends. There must be one.
  Graph BuildCompact(const Graph& words) const;

 private:
  Graph SpellOut(const Graph& words) const;

  HmmSet hmms_;
  Lexicon lexicon_;
  GraphOptions options_;
};

}  // namespace doppio

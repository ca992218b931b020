// What decode-words does: searches one graph for each utterance of a table.
#pragma once

#include <string>
#include <string_view>

#include "decoder/beam-search.h"
#include "decoder/ctm-writer.h"

namespace doppio {

/// The frames of an HMM's state are far from independent, which a low scale makes up for. CTC and
/// LF-MMI train on whole sequences, and need none.
constexpr float UsualAcousticScale(bool is_ctc_or_chain) { return is_ctc_or_chain ? 1 : 0.1F; }

struct DecodeOptions {
  SearchOptions search{.acoustic_scale = 0, .beam = 16, .max_active = 7000, .lattice_beam = 8};
  CtmOptions ctm;
  float word_penalty = 0;
  std::string transition_model;
  std::string word_symbol_table;
  std::string lattices;  // a wspecifier, or nothing
  bool aligns_lattices = false;
  std::string write_words;
  int threads = 1;

  void Register(CommandLine& command_line);
};

struct LoadedGraph {
  SearchGraph graph;
  std::vector<std::string> words;
};

/// Also settles the options that depend on the graph.
LoadedGraph LoadGraph(std::string_view file, DecodeOptions& options);

void DecodeTable(std::string_view graph, std::string_view scores, std::string_view text,
                 DecodeOptions options);

}  // namespace doppio

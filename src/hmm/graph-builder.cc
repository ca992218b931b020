#include "hmm/graph-builder.h"

#include <algorithm>
#include <numbers>

#include "base/error.h"
#include "hmm/hmm-graph.h"
#include "hmm/phone-graph.h"

namespace doppio {

// Under CTC a pause is the blank, so it ends in a state with the pdf 0. Other silences end in a
// later pdf.
bool IsForCtc(const Graph& graph) {
  const auto is_blank = [&](const Arc& arc) {
    return arc.input != kEpsilon &&
           (graph.inputs.empty() ? arc.input - 1 : graph.inputs[arc.input - 1].pdf) == kBlankPhone;
  };
  return graph.marks_ends && std::ranges::any_of(graph.states, [&](const Graph::State& state) {
           return std::ranges::count(state.arcs, kPause, &Arc::output) > 0 &&
                  std::ranges::any_of(state.arcs, is_blank);
         });
}

void GraphOptions::Register(CommandLine& command_line) {
  command_line.Add("optional-silence", &optional_silence,
                   "Allow pauses before, between and after the words");
}

GraphBuilder::GraphBuilder(std::string_view hmms_rxfilename, std::string_view lexicon_rxfilename,
                           const GraphOptions& options)
    : GraphBuilder(HmmSet::Read(hmms_rxfilename), lexicon_rxfilename, options) {}

GraphBuilder::GraphBuilder(HmmSet hmms, std::string_view lexicon_rxfilename,
                           const GraphOptions& options)
    : hmms_(std::move(hmms)),
      lexicon_(lexicon_rxfilename, &hmms_.phones()),
      options_(options),
      arcs_(hmms_, options.transition_ids) {
  Require(
      options.optional_silence || !hmms_.is_ctc(),
      "these HMMs are for CTC, which needs its blanks between words; leave --optional-silence out");
}

Graph GraphBuilder::Build(const Graph& words, const std::function<void(int)>& show_progress) const {
  std::optional<float> pause_cost;
  if (options_.optional_silence) pause_cost = hmms_.is_ctc() ? 0 : std::numbers::ln2_v<float>;
  return HmmGraphOf(PhoneGraphOf(words, lexicon_, pause_cost), words.size(), arcs_, show_progress);
}

}  // namespace doppio

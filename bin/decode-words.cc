#include "base/command-line.h"
#include "base/log.h"
#include "decoder/beam-search.h"
#include "decoder/ctm-writer.h"
#include "fst/graph-file.h"
#include "hmm/graph-builder.h"
#include "io/declared-outputs.h"
#include "io/table-reader.h"
#include "io/table-writer.h"

using namespace doppio;

namespace {

constexpr std::string_view kUsage =
    R"(Recognise words: search a graph for the path that best fits a network's scores.
Usage:   decode-words [options] <graph> <scores-rspecifier> <text-wspecifier>
Example: nnet-forward --no-softmax --class-frame-counts=counts final.nnet scp:feats.scp ark:- |
           decode-words --ctm=words.ctm graph.fst ark:- ark,t:words.txt
With Kaldi's graph:
  decode-words --transition-model=final.mdl --word-symbol-table=words.txt HCLG.fst ...)";

/// Their numbers, if the graph has no names.
std::vector<std::string> WordsOf(const Path& path, const Graph& graph) {
  std::vector<std::string> words;
  for (const Path::Output& output : path.outputs) {
    if (graph.marks_ends && output.label == kPause) continue;
    words.push_back(graph.words.empty() ? std::to_string(output.label) : graph.words[output.label]);
  }
  return words;
}

/// The frames of an HMM's state are far from independent, which a low scale makes up for. CTC and
/// LF-MMI train on whole sequences, and need none.
float UsualScale(const Graph& graph, const std::optional<TransitionModel>& model) {
  return IsForCtc(graph) || (model && model->is_chain()) ? 1 : 0.1F;
}

}  // namespace

int main(int argc, char** argv) {
  return RunMain("decode-words", [&] {
    SearchOptions options{.acoustic_scale = 0, .beam = 16, .max_active = 7000};
    CtmOptions ctm_options;
    float word_penalty = 0;
    std::string model_file;
    std::string words_file;
    CommandLine command_line(kUsage);
    options.Register(command_line, "1 for CTC and chain models, and otherwise 0.1");
    ctm_options.Register(command_line);
    command_line.Add("word-ins-penalty", &word_penalty, "A cost for each word, against insertions");
    command_line.Add("transition-model", &model_file,
                     "Kaldi's .mdl, for a graph of its transition-ids");
    command_line.Add("word-symbol-table", &words_file, "Lines of a word and its number");
    const auto [graph_file, scores_table, output] = command_line.Parse<3>(argc, argv);
    DeclareOutputs({.main = output, .sides = {{"--ctm", ctm_options.ctm}}});

    Graph graph = ReadGraph(graph_file, words_file);
    Require(!graph.marks_ends || model_file.empty(),
            "{} is from make-graph, and takes no --transition-model", graph_file);
    Require(ctm_options.ctm.empty() || (graph.marks_ends && !graph.words.empty()),
            "--ctm needs a graph from make-graph; in {}, words don't stand where they end",
            graph_file);
    std::optional<TransitionModel> model;
    if (!model_file.empty()) model = TransitionModel::Read(model_file);
    if (options.acoustic_scale == 0) options.acoustic_scale = UsualScale(graph, model);
    options.Check();
    BeamSearch search(graph, model ? &*model : nullptr, word_penalty);
    graph.states.clear();  // the search has its own copy

    CtmWriter ctm(ctm_options);
    TableWriter<std::vector<std::string>> text(output);
    SequentialReader<Matrix> scores(scores_table);
    int64_t utterances = 0;
    int64_t unfinished = 0;
    int64_t frames = 0;
    double cost = 0;
    for (const auto& entry : scores) {
      const std::string place = UtterancePlace(scores.name(), entry.key);
      const Path path = InContext(place, [&] { return search.Run(entry.value, options); });
      Require(std::ssize(path.inputs) == entry.value.rows(),
              "{}: no path within the beam lasts through all its frames", place);
      if (!path.is_complete) Warn("No path for {} reached a sentence's end", entry.key);
      text.Write(entry.key, WordsOf(path, graph));
      ctm.Write(entry.key, path, graph.words);
      ++utterances;
      unfinished += path.is_complete ? 0 : 1;
      frames += entry.value.rows();
      cost += path.cost;
    }
    Require(frames > 0, "{} has no frames", scores.name());
    ctm.Finish();
    text.Close();
    ctm.Close();
    Log("Decoded {} utterances, {} frames, at a cost of {:.6g} for each; {} did not end",
        utterances, frames, cost / frames, unfinished);
  });
}

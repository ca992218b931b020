#include "decoder/decode-table.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/cores.h"
#include "base/in-order.h"
#include "base/log.h"
#include "decoder/determinize.h"
#include "fst/graph-file.h"
#include "fst/lattice-file.h"
#include "hmm/graph-builder.h"
#include "io/table-reader.h"
#include "io/table-writer.h"

namespace doppio {
namespace {

float UsualScale(const Graph& graph, const std::optional<TransitionModel>& model) {
  const bool is_chain =
      model ? model->is_chain() : graph.input_kind == InputKind::kChainTransitionIds;
  return UsualAcousticScale(is_chain || IsForCtc(graph));
}

struct Decoded {
  std::string key;
  Path path;
  Determinized lattice;
};

class Results {
 public:
  Results(std::string_view text, const DecodeOptions& options, const LoadedGraph& loaded)
      : loaded_(loaded), ctm_(options.ctm), text_(text) {
    if (!options.lattices.empty()) lattices_.emplace(options.lattices);
  }

  void Write(const Decoded& decoded) {
    const auto& [key, path, lattice] = decoded;
    if (!path.is_complete) Warn("No path for {} reached a sentence's end", key);
    std::vector<std::string> words;
    for (const Path::Output& output : path.outputs) {
      if (loaded_.graph.IsWord(output.label))
        words.push_back(NameOfWord(output.label, loaded_.words));
    }
    text_.Write(key, words);
    ctm_.Write(key, path, loaded_.words);
    if (lattices_) lattices_->Write(key, lattice.lattice);
    narrowed_ += lattice.was_narrowed ? 1 : 0;
    ++utterances_;
    unfinished_ += path.is_complete ? 0 : 1;
    frames_ += std::ssize(path.pdfs);
    cost_ += path.cost;
  }

  void Close(std::string_view scores) {
    Require(frames_ > 0, "{} has no frames", scores);
    ctm_.Finish();
    if (lattices_) lattices_->Finish();
    text_.Close();
    ctm_.Close();
    if (lattices_) lattices_->Close();
    Log("Decoded {} utterances, {} frames, at a cost of {:.6g} for each; {} did not end",
        utterances_, frames_, cost_ / frames_, unfinished_);
    if (narrowed_ > 0)
      Log("{} lattices have a narrower beam, since they would be too large", narrowed_);
  }

 private:
  const LoadedGraph& loaded_;
  CtmWriter ctm_;
  TableWriter<std::vector<std::string>> text_;
  std::optional<TableWriter<Lattice>> lattices_;
  int64_t utterances_ = 0;
  int64_t unfinished_ = 0;
  int64_t narrowed_ = 0;
  int64_t frames_ = 0;
  double cost_ = 0;
};

/// Kaldi's programs for language models need the marks of a sentence among the words.
void WriteWords(std::string_view wxfilename, std::vector<std::string> words) {
  for (const std::string_view mark : {std::string_view("#0"), kSentenceStart, kSentenceEnd}) {
    if (std::ranges::count(words, mark) == 0) words.emplace_back(mark);
  }
  WriteBytes(wxfilename, FormatSymbols(words));
}

}  // namespace

LoadedGraph LoadGraph(std::string_view file, DecodeOptions& options) {
  Graph graph = ReadGraph(file, options.word_symbol_table);
  Require(!graph.marks_ends || options.transition_model.empty(),
          "{} is from make-graph, and takes no --transition-model", file);
  Require((options.ctm.ctm.empty() && !options.aligns_lattices) ||
              (graph.marks_ends && !graph.words.empty()),
          "{} needs a graph from make-graph; in {}, words don't stand where they end",
          options.aligns_lattices ? "--align-lattices" : "--ctm", file);
  Require(options.write_words.empty() || !graph.words.empty(),
          "--write-words: {} has no names for its words", file);
  std::optional<TransitionModel> model;
  if (!options.transition_model.empty()) model = TransitionModel::Read(options.transition_model);
  if (options.search.acoustic_scale == 0) options.search.acoustic_scale = UsualScale(graph, model);
  options.search.Check();
  return InContext(file, [&] {
    return LoadedGraph{SearchGraph(graph, model ? &*model : nullptr, options.word_penalty),
                       std::move(graph.words)};
  });
}

void DecodeOptions::Register(CommandLine& command_line) {
  search.Register(command_line, "1 for CTC and chain models, and otherwise 0.1");
  ctm.Register(command_line);
  command_line.Add("word-ins-penalty", &word_penalty, "A cost for each word, against insertions");
  command_line.Add("transition-model", &transition_model,
                   "Kaldi's .mdl, for a graph of its transition-ids");
  command_line.Add("word-symbol-table", &word_symbol_table, "Lines of a word and its number");
  command_line.Add("lattices", &lattices, "Also write Kaldi's compact lattices to this table");
  command_line.Add("lattice-beam", &search.lattice_beam,
                   "Lattices keep the sentences that cost at most this much more than the best");
  command_line.Add("align-lattices", &aligns_lattices,
                   "Give each word's arc just its own frames, so that the lattices have times");
  command_line.Add("write-words", &write_words,
                   "File for the words with their numbers in the lattices");
  command_line.Add(
      "num-threads", &threads,
      "Utterances to search at once, in one copy of the graph; 0 means one for each core");
}

void DecodeTable(std::string_view graph, std::string_view scores_table, std::string_view text,
                 DecodeOptions options) {
  constexpr int kMostThreads = 1024;
  Require(options.threads >= 0 && options.threads <= kMostThreads,
          "--num-threads must be from 0 to {}", kMostThreads);
  const int threads = options.threads > 0 ? options.threads : UsableCores();
  const bool makes_lattices = !options.lattices.empty();
  if (!makes_lattices) options.search.lattice_beam = 0;
  const LoadedGraph loaded = LoadGraph(graph, options);
  Results results(text, options, loaded);
  SequentialReader<Matrix> scores(scores_table);
  std::vector<BeamSearch> searches(threads, BeamSearch(loaded.graph));

  const auto decode = [&](int thread, const TableEntry<Matrix>& entry) {
    return InContext(UtterancePlace(scores.name(), entry.key), [&] {
      BeamSearch& search = searches[thread];
      Decoded decoded{entry.key, search.Run(entry.value, options.search)};
      Require(std::ssize(decoded.path.pdfs) == entry.value.rows(),
              "no path within the beam lasts through all its frames");
      if (makes_lattices)
        decoded.lattice =
            Determinize(search.Finish(), options.search.lattice_beam, options.aligns_lattices);
      return decoded;
    });
  };
  InOrder<TableEntry<Matrix>, Decoded>::Run(
      threads, {.read = [&] { return scores.Next(); },
                .work = decode,
                .write = [&](const Decoded& decoded) { results.Write(decoded); },
                .cancel_read = [&] { scores.Cancel(); }});
  results.Close(scores.name());
  if (!options.write_words.empty()) WriteWords(options.write_words, loaded.words);
}

}  // namespace doppio

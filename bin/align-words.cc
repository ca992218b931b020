#include "base/command-line.h"
#include "base/log.h"
#include "decoder/aligner.h"
#include "decoder/ctm-writer.h"
#include "hmm/alignment-tables.h"
#include "hmm/lfmmi-hmms.h"
#include "io/declared-outputs.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Find the pdf of each frame, and the time of each word, given the words and a network's scores.
Usage:   align-words [options] <hmms> <lexicon> <text-rspecifier> <scores-rspecifier> <alignments-wspecifier>
Example: nnet-forward --no-softmax --class-frame-counts=counts final.nnet scp:feats.scp ark:- |
           align-words --ctm=words.ctm tied.hmm lexicon.txt ark:text ark:- ark:train.ali)";

int main(int argc, char** argv) {
  return RunMain("align-words", [&] {
    AlignmentOptions options;
    SearchOptions search{.beam = 100};
    CtmOptions ctm_options;
    std::string lfmmi_file;
    CommandLine command_line(kUsage);
    options.Register(command_line);
    search.Register(command_line, "1");
    ctm_options.Register(command_line);
    command_line.Add("lfmmi-hmms", &lfmmi_file,
                     "Write phone alignments for these HMMs, as LF-MMI needs them");
    const auto [hmms, lexicon, text, scores_table, output] = command_line.Parse<5>(argc, argv);
    DeclareOutputs({.main = output, .sides = {{"--ctm", ctm_options.ctm}}});
    if (search.acoustic_scale == 0) search.acoustic_scale = 1;
    search.Check();

    const GraphBuilder builder(hmms, lexicon, options.graph);
    const std::optional<HmmSet> lfmmi =
        lfmmi_file.empty() ? std::nullopt : std::optional(ReadLfMmiHmms(lfmmi_file));
    const bool is_own_model = lfmmi && IsForLfMmi(builder.hmms());
    Require(!is_own_model || lfmmi->phones().names() == builder.hmms().phones().names(),
            "{} and {} differ in their phones", hmms, lfmmi_file);
    const auto alignment_of = [&](const Path& path) {
      if (!lfmmi) return path.pdfs;
      if (is_own_model) return PhoneAlignmentOf(path.transition_ids, builder.transition_model());
      std::vector<AlignedWord> words;
      words.reserve(path.outputs.size());
      for (const auto [word, end] : path.outputs) words.push_back({word == kPause, end});
      return PhoneAlignmentOf(path.pdfs, words, builder.hmms(), *lfmmi);
    };
    CtmWriter ctm(ctm_options);
    AlignmentTables tables(text, output, options);
    SequentialReader<Matrix> scores(scores_table);
    for (const auto& entry : scores) {
      const Path path = InContext(UtterancePlace(scores.name(), entry.key), [&] {
        return ForceAlign(builder, tables.TakeTranscript(entry.key), entry.value, search);
      });
      tables.Write(entry.key, path.is_complete ? std::optional(alignment_of(path)) : std::nullopt);
      if (path.is_complete) ctm.Write(entry.key, path, builder.lexicon().words().names());
    }
    ctm.Finish();
    tables.Close();
    ctm.Close();
  });
}

#include "hmm/aligner.h"

#include "base/error.h"
#include "hmm/word-graph.h"

namespace doppio {

Path ForceAlign(const GraphBuilder& builder, Transcript transcript, ConstMatrixView scores,
                const SearchOptions& options) {
  Require(scores.rows() == 0 || scores.cols() == builder.hmms().pdfs(),
          "there are {} scores for a frame, but the HMMs have {} pdfs", scores.cols(),
          builder.hmms().pdfs());
  BeamSearch search(builder.BuildPlain(WordGraphOf(transcript, builder.lexicon())));
  Path path = search.Run(scores, options);
  if (path.is_complete) return path;
  return search.Run(scores, {.acoustic_scale = options.acoustic_scale});
}

std::vector<int> PhonesOf(Transcript transcript, const Lexicon& lexicon) {
  std::vector<int> phones;
  for (const Graph::State& state : WordGraphOf(transcript, lexicon).states) {
    for (const Arc& arc : state.arcs) {
      const Lexicon::Pronunciation spoken = arc.output == kPause
                                                ? Lexicon::Pronunciation{kSilence}
                                                : lexicon.Pronunciations(arc.output)[0];
      phones.insert(phones.end(), spoken.begin(), spoken.end());
    }
  }
  return phones;
}

std::optional<std::vector<int>> AlignEvenly(const GraphBuilder& builder, Transcript transcript,
                                            int frames) {
  const HmmSet& hmms = builder.hmms();
  Require(!hmms.is_ctc(), "CTC needs no flat start; text-to-labels makes its targets");
  std::vector<int> phones = PhonesOf(transcript, builder.lexicon());
  const auto has_room_for = [&](int more) {
    return (std::ssize(phones) + more) * hmms.states() <= frames;
  };
  if (builder.options().optional_silence) {
    if (!phones.empty() && has_room_for(2)) phones.insert(phones.begin(), kSilence);
    if (has_room_for(1)) phones.push_back(kSilence);
  }
  if (phones.empty() || !has_room_for(0)) return std::nullopt;

  const int64_t count = std::ssize(phones);
  const auto phone_at = [&](int64_t i) { return i >= 0 && i < count ? phones[i] : kSilence; };
  std::vector<int> alignment;
  for (int t = 0; t < frames; ++t) {
    const int64_t state = t * count * hmms.states() / frames;
    const int64_t i = state / hmms.states();
    alignment.push_back(hmms.PdfOf({phones[i], static_cast<int>(state % hmms.states())},
                                   {phone_at(i - 1), phone_at(i + 1)}));
  }
  return alignment;
}

std::vector<int> PdfsOf(const Path& path) {
  std::vector<int> pdfs = path.inputs;
  for (int& pdf : pdfs) --pdf;
  return pdfs;
}

}  // namespace doppio

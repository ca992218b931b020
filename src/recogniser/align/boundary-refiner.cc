#include "recogniser/align/boundary-refiner.h"

#include <algorithm>

#include "decoder/aligner.h"

namespace doppio {

/// Known words that follow each other, and the time that they may take.
struct BoundaryRefiner::Phrase {
  double start;
  double end;
  std::vector<Alignment::Word*> words;
  std::vector<std::string> names;  // in the lexicon
};

BoundaryRefiner::BoundaryRefiner(const RecogniserFolder& folder,
                                 std::string_view lexicon_rxfilename)
    : builder_(folder.File("aligner.hmm"), lexicon_rxfilename, {}),
      mixtures_(GaussianMixtures::Read(folder.File("aligner.gmm"), builder_.hmms().pdfs())) {}

void BoundaryRefiner::Refine(std::span<const TypedWord> words, SpeechFrames& frames,
                             Alignment& alignment) const {
  constexpr double kLongPause = 0.3;  // seconds; more than a network's boundaries are off
  std::vector<Phrase> phrases = {{.start = 0}};
  const auto cut = [&](double end, double next_start) {
    phrases.back().end = end;
    phrases.push_back({.start = next_start});
  };
  auto left_out = alignment.left_out.begin();
  const auto pass_left_out_before = [&](double time) {
    for (; left_out != alignment.left_out.end() && left_out->start < time; ++left_out)
      cut(left_out->start, left_out->end);
  };
  for (size_t w = 0; w < words.size(); ++w) {
    Alignment::Word& word = alignment.words[w];
    if (word.phones.empty()) continue;
    const auto& [label, start, end] = word.interval;
    pass_left_out_before(start);
    if (const std::optional<int> entry = words[w].entry) {
      const double last_end =
          phrases.back().words.empty() ? start : phrases.back().words.back()->interval.end;
      if (start - last_end > kLongPause) cut((last_end + start) / 2, (last_end + start) / 2);
      phrases.back().words.push_back(&word);
      phrases.back().names.push_back(builder_.lexicon().words()[*entry]);
    } else {
      cut(start, end);
    }
  }
  pass_left_out_before(alignment.duration);
  phrases.back().end = alignment.duration;
  for (const Phrase& phrase : phrases) {
    if (!phrase.words.empty()) Realign(phrase, frames);
  }
}

void BoundaryRefiner::Realign(const Phrase& phrase, SpeechFrames& frames) const {
  const int first = frames.CountBefore(phrase.start);
  const int count = frames.CountBefore(phrase.end) - first;
  const HmmSet& hmms = builder_.hmms();
  Matrix scores(count, hmms.pdfs());
  auto next = scores.values().begin();
  frames.Visit(first, first + count, [&](ConstMatrixView part) {
    for (int t = 0; t < part.rows(); ++t) next = std::ranges::copy(part.Row(t), next).out;
  });
  const Path path =
      ForceAlign(builder_, phrase.names, scores, {.acoustic_scale = kMixtureScale, .beam = 100});
  if (!path.is_complete) return;

  const std::vector<StateInContext> states = StatesInContext(hmms, path.pdfs);
  for (auto word = phrase.words.begin(); const TimedWord& timed : TimedWordsOf(path)) {
    std::vector<Alignment::Interval>& phones = (*word++)->phones;
    phones.clear();
    for (auto t = static_cast<int>(timed.begin); t < timed.end; ++t) {
      const auto [phone, state] = states[t].state;
      if (phones.empty() || state < states[t - 1].state.state)
        phones.push_back({builder_.lexicon().phones()[phone],
                          std::max(frames.StartOf(first + t), phrase.start)});
      phones.back().end = std::min(frames.EndOf(first + t), phrase.end);
    }
  }
  for (Alignment::Word* word : phrase.words) word->SpanPhones();
}

}  // namespace doppio

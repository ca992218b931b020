#include "recogniser/align/alignment.h"

#include <algorithm>
#include <cmath>

#include "decoder/beam-search.h"
#include "recogniser/align/anchors.h"

namespace doppio {
namespace {

/// The sum of some frames' scores, from 0 to 1 each.
struct Fit {
  double sum = 0;
  int64_t frames = 0;

  void Add(std::span<const float> scores) {
    for (const float score : scores) sum += std::max(1 + score, 0.0F);
    frames += std::ssize(scores);
  }
  float mean() const { return frames > 0 ? static_cast<float>(sum / frames) : 0; }
};

class AlignmentBuilder {
 public:
  AlignmentBuilder(const AlignmentUnits& units, std::span<const TypedWord> words,
                   SpeechFrames& scores)
      : units_(units), words_(words), scores_(scores), fits_(words.size()) {
    alignment_.duration = scores.duration();
    for (const TypedWord& word : words)
      alignment_.words.push_back({.interval = {word.text}, .is_known = word.entry.has_value()});
  }

  /// Returns whether the piece has room for its words.
  bool Add(const AlignmentPiece& piece) {
    std::vector<TypedWord> spoken;
    spoken.reserve(piece.words.size());
    for (const int w : piece.words) spoken.push_back(words_[w]);
    const AlignmentGraph labelled = units_.GraphFor(spoken);
    const SearchGraph graph(labelled.graph);
    BeamSearch search(graph);
    search.KeepOnlyPathsThatCanEnd(piece.end_frame - piece.first_frame);
    // A sentence has fewer states than that, so its search is exact.
    search.Begin({.beam = 30, .min_active = 1000, .max_active = 4000});
    scores_.Visit(piece.first_frame, piece.end_frame,
                  [&](ConstMatrixView frames) { search.Advance(frames); });
    const Path path = search.BestPath();
    for (int begin = 0; const auto [label, end] : path.outputs) {
      const auto [word, phone] = labelled.labels[label];
      AddPhone(word == AlignmentGraph::kNoWord ? word : piece.words[word], phone,
               piece.first_frame + begin, std::span(path.scores).subspan(begin, end - begin));
      begin = end;
    }
    return path.is_complete;
  }

  Alignment Finish() && {
    // An unspoken word weighs about as much as it would have lasted.
    constexpr double kPhoneSeconds = 0.08;
    for (size_t w = 0; w < words_.size(); ++w) {
      Alignment::Word& word = alignment_.words[w];
      word.score = fits_[w].mean();
      if (word.phones.empty()) {
        all_.frames +=
            std::llround(units_.CountPhones(words_[w]) * kPhoneSeconds / scores_.frame_seconds());
      } else {
        word.SpanPhones();
      }
    }
    alignment_.score = all_.mean();
    return std::move(alignment_);
  }

 private:
  void AddPhone(int word, int phone, int first, std::span<const float> scores) {
    const int last = first + static_cast<int>(scores.size()) - 1;
    const Alignment::Interval interval{units_.NameOf(phone), scores_.StartOf(first),
                                       scores_.EndOf(last)};
    if (word != AlignmentGraph::kNoWord) {
      alignment_.words[word].phones.push_back(interval);
      if (phone == units_.filler()) {
        // An unknown word may be right or wrong, so it counts half.
        all_.sum += 0.5 * std::ssize(scores);
        all_.frames += std::ssize(scores);
        return;
      }
      fits_[word].Add(scores);
      if (phone != kSilence) all_.Add(scores);
    } else if (phone == units_.filler()) {
      alignment_.left_out.push_back(interval);
      all_.frames += std::ssize(scores);
    }
  }

  const AlignmentUnits& units_;
  std::span<const TypedWord> words_;
  SpeechFrames& scores_;
  Alignment alignment_;
  std::vector<Fit> fits_;  // of each word
  Fit all_;
};

}  // namespace

std::optional<Alignment> Align(const AlignmentUnits& units, std::span<const TypedWord> words,
                               SpeechFrames& scores) {
  AlignmentBuilder builder(units, words, scores);
  for (const AlignmentPiece& piece : CutAtAnchors(units, words, scores)) {
    if (!builder.Add(piece)) return std::nullopt;
  }
  return std::move(builder).Finish();
}

}  // namespace doppio

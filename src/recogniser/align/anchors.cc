#include "recogniser/align/anchors.h"

#include <algorithm>
#include <optional>

#include "decoder/beam-search.h"
#include "decoder/word-errors.h"

namespace doppio {
namespace {

// Shorter runs agree by chance.
constexpr int kLeastWords = 3;
constexpr int kLeastPhones = 12;

/// A word of the transcript, where it was recognised.
struct Match {
  int word;
  int begin;  // in frames
  int end;
};
using Anchor = std::vector<Match>;

std::vector<TimedWord> Recognise(const Graph& bigram, SpeechFrames& scores) {
  const SearchGraph graph(bigram);
  BeamSearch search(graph);
  std::vector<TimedWord> heard;
  const std::vector<int>& firsts = scores.first_frames();
  for (size_t segment = 0; segment + 1 < firsts.size(); ++segment) {
    scores.Visit(firsts[segment], firsts[segment + 1], [&](ConstMatrixView frames) {
      for (const TimedWord& word :
           TimedWordsOf(search.Run(frames, {.beam = 14, .max_active = 2000})))
        heard.push_back({word.word, firsts[segment] + word.begin, firsts[segment] + word.end});
    });
  }
  return heard;
}

std::vector<Anchor> FindAnchors(const AlignmentUnits& units, std::span<const TypedWord> words,
                                std::span<const TimedWord> heard) {
  const SymbolTable& names = units.lexicon().words();
  std::vector<std::string> said_names;
  std::vector<std::string> heard_names;
  for (const TypedWord& word : words) said_names.push_back(names[word.entry.value_or(kEpsilon)]);
  for (const TimedWord& word : heard) heard_names.push_back(names[word.word]);

  std::vector<Anchor> anchors(1);
  int said = 0;
  auto next = heard.begin();
  for (const Edit edit : FindEdits(said_names, heard_names)) {
    if (edit == Edit::kCorrect) {
      anchors.back().push_back({said, static_cast<int>(next->begin), static_cast<int>(next->end)});
    } else if (!anchors.back().empty()) {
      anchors.emplace_back();
    }
    if (edit != Edit::kInsertion) ++said;
    if (edit != Edit::kDeletion) ++next;
  }
  std::erase_if(anchors, [&](const Anchor& anchor) {
    int phones = 0;
    for (const Match& match : anchor) phones += units.CountPhones(words[match.word]);
    return std::ssize(anchor) < kLeastWords || phones < kLeastPhones;
  });
  return anchors;
}

class AnchorCutter {
 public:
  AnchorCutter(const AlignmentUnits& units, std::span<const TypedWord> words, double frame_seconds)
      : units_(units), words_(words), slack_(static_cast<int>(0.3 / frame_seconds)) {}

  /// Takes the words before this one that no anchor has, if they could have been said by its start.
  void FillGapBefore(const Match& match) {
    int needed = 0;
    for (int w = last_.word + 1; w < match.word; ++w) needed += units_.LeastFrames(words_[w]);
    if (needed > match.begin - last_.end + slack_) return;
    for (int w = last_.word + 1; w < match.word; ++w) pieces_.back().words.push_back(w);
  }

  void Take(const Anchor& anchor) {
    FillGapBefore(anchor.front());
    for (size_t i = 0; i < anchor.size(); ++i) {
      // The words at an anchor's ends may have taken frames that are not theirs.
      if (i >= 2 && i + 2 <= anchor.size() && anchor[i].begin > last_.end)
        CutAt((last_.end + anchor[i].begin) / 2);
      last_ = anchor[i];
      pieces_.back().words.push_back(last_.word);
    }
  }

  std::vector<AlignmentPiece> Finish(int frames) && {
    if (last_.word >= 0) {
      FillGapBefore({static_cast<int>(words_.size()), frames, frames});
    } else {
      for (int w = 0; w < std::ssize(words_); ++w) pieces_.back().words.push_back(w);
    }
    CutAt(frames);
    pieces_.pop_back();
    return std::move(pieces_);
  }

 private:
  /// A piece that is too short for its words joins those before it.
  void CutAt(int frame) {
    pieces_.back().end_frame = frame;
    while (pieces_.size() > 1 && !HasRoom(pieces_.back())) {
      const std::vector<int> words = std::move(pieces_.back().words);
      pieces_.pop_back();
      pieces_.back().end_frame = frame;
      pieces_.back().words.insert(pieces_.back().words.end(), words.begin(), words.end());
    }
    pieces_.push_back({frame, frame});
  }

  bool HasRoom(const AlignmentPiece& piece) const {
    int needed = 0;
    for (const int w : piece.words) needed += units_.LeastFrames(words_[w]);
    return needed <= piece.end_frame - piece.first_frame;
  }

  const AlignmentUnits& units_;
  std::span<const TypedWord> words_;
  int slack_;  // frames
  Match last_{-1, 0, 0};
  std::vector<AlignmentPiece> pieces_ = {{0, 0}};
};

}  // namespace

std::vector<AlignmentPiece> CutAtAnchors(const AlignmentUnits& units,
                                         std::span<const TypedWord> words, SpeechFrames& scores) {
  constexpr double kLongestWithoutAnchors = 20;  // seconds
  AnchorCutter cutter(units, words, scores.frame_seconds());
  if (scores.frames() * scores.frame_seconds() > kLongestWithoutAnchors) {
    for (const Anchor& anchor :
         FindAnchors(units, words, Recognise(units.BigramGraphFor(words), scores)))
      cutter.Take(anchor);
  }
  return std::move(cutter).Finish(scores.frames());
}

}  // namespace doppio

// The graph that a transcript is aligned with. A filler, which fits any speech fairly well, stands
// for unknown words, and between any two words for speech that the transcript leaves out.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "hmm/hmm-arcs.h"
#include "matrix/matrix.h"
#include "recogniser/align/typed-words.h"

namespace doppio {

/// It writes a label where each phone ends.
struct AlignmentGraph {
  static constexpr int kNoWord = -1;
  struct Label {
    int word;  // its place in the transcript, or kNoWord for a pause or left-out speech
    int phone;
  };

  Graph graph;
  std::vector<Label> labels;  // of each output
};

/// HMMs with a filler, and a lexicon for them. They never change, so threads share them.
class AlignmentUnits {
 public:
  AlignmentUnits(std::string_view hmms_rxfilename, std::string_view lexicon_rxfilename);
  AlignmentUnits(const AlignmentUnits&) = delete;
  AlignmentUnits& operator=(const AlignmentUnits&) = delete;

  const HmmSet& hmms() const { return hmms_; }
  const Lexicon& lexicon() const { return lexicon_; }
  int filler() const { return hmms_.phones().size() - 1; }
  /// Without a mark for its place in the word.
  std::string NameOf(int phone) const;

  /// Of its shortest pronunciation.
  int CountPhones(const TypedWord& word) const;
  int LeastFrames(const TypedWord& word) const { return CountPhones(word) * frames_of_phone_; }

  /// A network's scores, on a scale that is the same for every model: a frame's best pdf has 0, and
  /// its mean pdf -1. So the same costs and thresholds serve all. The filler's pdfs follow.
  Matrix OnCommonScale(const Matrix& scores) const;

  AlignmentGraph GraphFor(std::span<const TypedWord> words) const;
  /// For recognising: any of the known words, and above all in the transcript's order. It writes
  /// the lexicon's words.
  Graph BigramGraphFor(std::span<const TypedWord> words) const;

 private:
  HmmSet hmms_;
  Lexicon lexicon_;
  HmmArcs arcs_;
  int frames_of_phone_;
};

}  // namespace doppio

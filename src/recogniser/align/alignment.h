// Forced alignment of a recording with a typed transcript.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "recogniser/align/alignment-graph.h"
#include "recogniser/align/speech-frames.h"

namespace doppio {

/// A score says how well the sound fits: 1 if each frame has its best pdf, and 0 if they are no
/// better than any other.
struct Alignment {
  struct Interval {
    std::string label;
    double start;  // seconds
    double end;
  };
  struct Word {
    Interval interval;
    bool is_known;
    float score = 0;               // stays 0 for an unknown or unspoken word
    std::vector<Interval> phones;  // none if it was not spoken, and then it has no times

    void SpanPhones() {
      interval.start = phones.front().start;
      interval.end = phones.back().end;
    }
  };

  double duration = 0;
  std::vector<Word> words;         // all of the transcript's
  std::vector<Interval> left_out;  // speech that the transcript lacks
  float score = 0;                 // in which that, and words that were not spoken, count as 0
};

/// `scores` are on the common scale. Nothing if the speech is too short for the words.
std::optional<Alignment> Align(const AlignmentUnits& units, std::span<const TypedWord> words,
                               SpeechFrames& scores);

}  // namespace doppio

// Cuts a long recording and its transcript into pieces that belong together (Moreno et al., 1998).
//
// One search through an hour would lose its way where the two differ. So the speech is recognised
// with a bigram of the transcript. Runs of words on which the result and the transcript agree are
// anchors, and the cuts are at pauses within those.
#pragma once

#include <span>
#include <vector>

#include "recogniser/align/alignment-graph.h"
#include "recogniser/align/speech-frames.h"

namespace doppio {

struct AlignmentPiece {
  int first_frame;
  int end_frame;
  std::vector<int> words;  // places in the transcript
};

/// The pieces cover all frames. Words for which there is no time between two anchors are in none.
std::vector<AlignmentPiece> CutAtAnchors(const AlignmentUnits& units,
                                         std::span<const TypedWord> words, SpeechFrames& scores);

}  // namespace doppio

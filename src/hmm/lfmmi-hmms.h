// HMMs for LF-MMI. A phone takes one frame in one pdf, and then any number in a second, and it is
// marked by its place in the word.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hmm/hmm-set.h"
#include "hmm/transition-model.h"

namespace doppio {

/// Of the features. The network runs on one frame in so many.
inline constexpr int kFramesInFirstPdf = 3;

/// Without trees, so that phone p has the pdfs 2 p and 2 p + 1. Silence is unmarked.
HmmSet LfMmiHmmsOf(std::string_view silence, const SymbolTable& spoken_phones);
/// With or without trees, and ours or Kaldi's.
bool IsForLfMmi(const HmmSet& hmms);
HmmSet ReadLfMmiHmms(std::string_view rxfilename);

struct PhoneSegment {
  int phone;
  int frames;
};

/// A phone alignment has those pdfs, 2 p and 2 p + 1, whatever the trees. Throws if this is none.
std::vector<PhoneSegment> SegmentsOf(std::span<const int> phone_alignment, const HmmSet& hmms);

std::vector<int> PhonesOf(std::span<const PhoneSegment> segments);
/// Leaves out utterances without frames. An error gets the place put in front.
void ForEachPhoneAlignment(
    std::string_view rspecifier, const HmmSet& hmms,
    const std::function<void(const std::string& key, std::span<const PhoneSegment>)>& visit);

struct AlignedWord {
  bool is_pause;
  int end;  // in frames
};

/// From an alignment for plain HMMs.
std::vector<int> PhoneAlignmentOf(std::span<const int> pdfs, std::span<const AlignedWord> words,
                                  const HmmSet& plain, const HmmSet& lfmmi);

/// From an alignment for LF-MMI's own HMMs, which has a transition-id for one frame in three. The
/// last of those counts as one frame, since the utterance may end there.
std::vector<int> PhoneAlignmentOf(std::span<const int> transition_ids,
                                  const TransitionModel& model);

struct PhonePdfs {
  int first;  // of its first frame
  int loop;
};
PhonePdfs PdfsOf(const HmmSet& hmms, int left, int phone);
/// The pdf of each frame of the features, as targets for cross-entropy.
std::vector<int> PdfsOfFrames(std::span<const PhoneSegment> segments, const HmmSet& hmms);

}  // namespace doppio

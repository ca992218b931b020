// Simple language models over all the words of a lexicon.
#pragma once

#include <string_view>

#include "hmm/lexicon.h"
#include "hmm/ngram-model.h"

namespace doppio {

/// Any words in any order, each as likely as the end.
NgramModel WordLoop(const Lexicon& lexicon);

/// Exactly one word.
NgramModel OneWord(const Lexicon& lexicon);

enum class Smoothing {
  kAddOne,      // to the count of every pair, so for small vocabularies such as phones
  kWittenBell,  // mixes in the unigram, the more the more different words follow
};

/// From a table of transcripts. Words that the lexicon lacks are reported, and their pairs left
/// out.
NgramModel EstimateBigram(const Lexicon& lexicon, std::string_view text_rspecifier,
                          Smoothing smoothing);

}  // namespace doppio

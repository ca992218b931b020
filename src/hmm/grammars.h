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

inline constexpr std::string_view kAddWordsHelp =
    "A file of the lexicon's words, to add to the language model where it lacks them";

/// Throws if it can end no sentence.
NgramModel ReadLanguageModel(std::string_view arpa);

/// An ARPA file, with the words of the file `added_words`, if one is named. Throws if the lexicon
/// lacks one of those, or the model could not reach it.
NgramModel ReadLanguageModel(std::string_view arpa, std::string_view added_words,
                             const Lexicon& lexicon);

enum class Smoothing {
  kAddOne,      // to the count of every pair, so for small vocabularies such as phones
  kWittenBell,  // mixes in the unigram, the more the more different words follow
};

/// From a table of transcripts, or a file of plain text. Words that the lexicon lacks are reported,
/// and their pairs left out.
NgramModel EstimateBigram(const Lexicon& lexicon, std::string_view text, Smoothing smoothing);

}  // namespace doppio

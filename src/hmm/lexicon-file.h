// The one reader of pronunciation lexicons. It takes these forms of line, in any mixture:
//
//   word p1 p2                    Kaldi's lexicon.txt
//   word 0.5 p1 p2                Kaldi's lexiconp.txt
//   word 0.5 0.1 1.2 0.9 p1 p2    MFA; the last three numbers are about pauses, and are not used
//   WORD(2)  P1 P2 # comment      CMU
//   WORD [OUTPUT] 0.5 p1 p2 sp    HTK
//   word<tab>p1 p2                WikiPron
//
// Nearly any field could be a phone, so the whole file decides what one line means. What is still
// in doubt is an error.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "hmm/symbol-table.h"

namespace doppio {

struct LexiconEntry {
  int64_t line;
  std::string word;
  std::vector<std::string> phones;
  float probability = 1;
};

struct LexiconFile {
  std::string name;
  std::vector<LexiconEntry> entries;

  /// "<name>, line <number>", to put in front of an error.
  std::string Place(const LexiconEntry& entry) const;
};

/// CMU's dictionaries write the second pronunciation of A as A(2).
std::string_view WithoutVariant(std::string_view word);

/// `known` are the phones that have HMMs, or none.
LexiconFile ReadLexiconFile(std::string_view rxfilename, const SymbolTable& known = {});

/// As Kaldi's lexicon.txt, or its lexiconp.txt if that is needed to read the same entries back.
void WriteLexiconFile(std::string_view wxfilename, const std::vector<LexiconEntry>& entries);

}  // namespace doppio

// Tables of what was said, and plain text.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "hmm/lexicon.h"
#include "io/codec.h"

namespace doppio {

/// The words after a key, normalised (see base/words.h). The key itself stays bytes.
struct Transcript {
  std::vector<std::string> words;
};

template <>
struct Codec<Transcript> {
  static Transcript Read(Input& input);
};

/// Calls visit(key, words) for each entry of a table, and returns what to call it. An error gets
/// the place put in front. Throws if the `lexicon` shows that a key has swallowed a word.
std::string ForEachTranscript(
    std::string_view rspecifier, const Lexicon& lexicon,
    const std::function<void(const std::string&, const std::vector<std::string>&)>& visit);

/// The same without keys, for a table or for a file with a sentence on each line. Throws if one was
/// given as the other.
std::string ForEachSentence(std::string_view source, const Lexicon& lexicon,
                            const std::function<void(const std::vector<std::string>&)>& visit);

}  // namespace doppio

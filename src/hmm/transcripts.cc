#include "hmm/transcripts.h"

#include "base/text.h"
#include "base/words.h"
#include "io/key-index.h"
#include "io/lines.h"
#include "io/table-reader.h"

namespace doppio {
namespace {

using Words = std::vector<std::string>;

/// As in "utt1,hello world", or with a no-break space in place of the comma.
void RequireNoWordInKey(const std::string& key, const Lexicon& lexicon) {
  if (!IsUtf8(key)) return;
  const std::string normalised = Normalised(key);
  const std::vector<std::string_view> parts = Split(normalised, " ,;|\"");
  if (parts.size() > 1 && lexicon.FindSpoken(parts.back())) {
    Fail("the key {} ends in a word; put a plain space or a tab between the key and the words",
         Quoted(key));
  }
}

std::string ForEachLineOfText(std::string_view rxfilename, const Lexicon& lexicon,
                              const std::function<void(const Words&)>& visit) {
  constexpr size_t kLeastKeys = 3;
  KeyIndex first_words;
  bool may_have_keys = true;
  const std::string name = ForEachLineOfWords(rxfilename, [&](const LineOfWords& line) {
    const std::vector<std::string_view> fields = Split(line.text);
    const Words words(fields.begin(), fields.end());
    may_have_keys = may_have_keys && words[0].size() <= KeyIndex::kLongestKey &&
                    !lexicon.FindSpoken(words[0]) && !first_words.Add(words[0]);
    visit(words);
  });
  Require(!may_have_keys || first_words.size() < kLeastKeys,
          "{}: each line starts with another unknown word. If those are keys, put 'ark:' in front "
          "of the file's name",
          name);
  return name;
}

}  // namespace

Transcript Codec<Transcript>::Read(Input& input) {
  std::string line;
  for (const std::string& token : Codec<Words>::Read(input))
    line += (line.empty() ? "" : " ") + token;
  return {SplitWords(line)};
}

std::string ForEachTranscript(std::string_view rspecifier, const Lexicon& lexicon,
                              const std::function<void(const std::string&, const Words&)>& visit) {
  SequentialReader<Transcript> table(rspecifier);
  for (const auto& entry : table) {
    InContext(UtterancePlace(table.name(), entry.key), [&] {
      RequireNoWordInKey(entry.key, lexicon);
      visit(entry.key, entry.value.words);
    });
  }
  return table.name();
}

std::string ForEachSentence(std::string_view source, const Lexicon& lexicon,
                            const std::function<void(const Words&)>& visit) {
  if (!IsTableSpecifier(source)) return ForEachLineOfText(source, lexicon, visit);
  constexpr std::string_view kAdvice = "If this is plain text without keys, leave 'ark:' out";
  int64_t keys = 0;
  int64_t keys_that_are_words = 0;  // and not those of their own transcripts, as in "yes yes"
  std::string name;
  try {
    name = ForEachTranscript(source, lexicon, [&](const std::string& key, const Words& words) {
      ++keys;
      const std::string word = NormalisedIfUtf8(key);
      if (lexicon.FindSpoken(word) && (words.empty() || words[0] != word)) ++keys_that_are_words;
      visit(words);
    });
  } catch (const BadEntry& error) {
    if (keys_that_are_words == 0) throw;
    Fail("{}. {}", error.what(), kAdvice);
  }
  Require(2 * keys_that_are_words <= keys, "{}: most of its keys are words of {}. {}", name,
          lexicon.name(), kAdvice);
  return name;
}

}  // namespace doppio

#include "hmm/grammars.h"

#include <cmath>
#include <map>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "fst/graph.h"
#include "hmm/missing-words.h"
#include "hmm/transcripts.h"
#include "io/lines.h"

namespace doppio {
namespace {

// The numbers of our models' words. The lexicon's keep theirs, which begin after these.
constexpr int kStart = 0;
constexpr int kEnd = 1;
constexpr int kFirstWord = kPause + 1;

constexpr int kMostWordsForAddOne = 2000;

float Log10(double probability) { return static_cast<float>(std::log10(probability)); }

/// Every unigram is there, and impossible.
NgramModel WithWordsOf(const Lexicon& lexicon) {
  NgramModel model;
  model.words().Add(kSentenceStart);
  model.words().Add(kSentenceEnd);
  for (int word = kFirstWord; word < lexicon.words().size(); ++word)
    model.words().Add(lexicon.words()[word]);
  for (int word = 0; word < model.words().size(); ++word) model.Add({word});
  return model;
}

struct Counts {
  std::map<int, double> of_word;
  double total = 0;

  void Add(int word) {
    ++of_word[word];
    ++total;
  }
  double operator[](int word) const { return of_word.contains(word) ? of_word.at(word) : 0; }
};

struct TextCounts {
  Counts alone;
  std::vector<Counts> after;  // each word
};

TextCounts CountPairs(const Lexicon& lexicon, std::string_view text) {
  TextCounts counts{.after = std::vector<Counts>(lexicon.words().size())};
  MissingWords missing;
  const std::string name =
      ForEachSentence(text, lexicon, [&](const std::vector<std::string>& words) {
        std::optional<int> last = kStart;
        const auto count = [&](std::optional<int> word) {
          if (word) counts.alone.Add(*word);
          if (word && last) counts.after[*last].Add(*word);
          last = word;
        };
        for (const std::string& word : words) {
          if (IsUnspoken(word)) continue;
          count(lexicon.FindSpoken(word));
          if (!last) missing.Add(word);
        }
        count(kEnd);
      });
  Require(counts.alone.total > counts.alone[kEnd],
          "{} has no word of {}; do both use the same case and encoding?", name, lexicon.name());
  missing.Report(name, lexicon.name());
  return counts;
}

}  // namespace

NgramModel WordLoop(const Lexicon& lexicon) {
  NgramModel model = WithWordsOf(lexicon);
  const int choices = model.words().size() - 1;
  for (int word = kEnd; word <= choices; ++word)
    model.Add({word}).probability = Log10(1.0 / choices);
  return model;
}

NgramModel OneWord(const Lexicon& lexicon) {
  NgramModel model = WithWordsOf(lexicon);
  for (int word = kFirstWord; word < model.words().size(); ++word) {
    model.Add({kStart, word}).probability = Log10(1.0 / (model.words().size() - kFirstWord));
    model.Add({word, kEnd}).probability = 0;
  }
  return model;
}

NgramModel ReadLanguageModel(std::string_view arpa) {
  NgramModel model = NgramModel::ReadArpa(arpa);
  Require(model.words().Find(kSentenceEnd).has_value(), "{} has no {}, so no sentence could end",
          arpa, kSentenceEnd);
  return model;
}

NgramModel ReadLanguageModel(std::string_view arpa, std::string_view added_words,
                             const Lexicon& lexicon) {
  NgramModel model = ReadLanguageModel(arpa);
  if (added_words.empty()) return model;
  const auto* start = model.Find(std::array{model.words().Find(kSentenceStart).value_or(-1)});
  Require(start == nullptr || start->back_off > NgramModel::kImpossible,
          "{} allows only the n-grams that it lists, so words can't be added to it; make it anew",
          arpa);
  ForEachLineOfWords(added_words, [&](const LineOfWords& line) {
    for (const std::string_view word : Split(line.text)) {
      Require(lexicon.FindSpoken(word).has_value(), "{} lacks the word {}", lexicon.name(),
              Quoted(word));
      model.AddWord(word);
    }
  });
  return model;
}

NgramModel EstimateBigram(const Lexicon& lexicon, std::string_view text, Smoothing smoothing) {
  NgramModel model = WithWordsOf(lexicon);
  const int choices = model.words().size() - 1;
  Require(smoothing != Smoothing::kAddOne || choices - 1 <= kMostWordsForAddOne,
          "adding one lists every pair, so it takes up to {} words; {} has {}", kMostWordsForAddOne,
          lexicon.name(), choices - 1);
  const TextCounts counts = CountPairs(lexicon, text);
  const auto added_one = [&](const Counts& among, int word) {
    return (among[word] + 1) / (among.total + choices);
  };
  for (int word = kEnd; word <= choices; ++word)
    model.Add({word}).probability = Log10(added_one(counts.alone, word));

  for (int last = 0; last <= choices; ++last) {
    if (last == kEnd) continue;
    const Counts& after = counts.after[last];
    if (smoothing == Smoothing::kAddOne) {
      model.Add({last}).back_off = NgramModel::kImpossible;
      for (int word = kEnd; word <= choices; ++word)
        model.Add({last, word}).probability = Log10(added_one(after, word));
    } else if (after.total > 0) {
      const auto kinds = static_cast<double>(after.of_word.size());
      model.Add({last}).back_off = Log10(kinds / (after.total + kinds));
      for (const auto& [word, count] : after.of_word) {
        model.Add({last, word}).probability =
            Log10((count + kinds * added_one(counts.alone, word)) / (after.total + kinds));
      }
    }
  }
  return model;
}

}  // namespace doppio

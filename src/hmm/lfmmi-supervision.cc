#include "hmm/lfmmi-supervision.h"

#include <algorithm>
#include <array>
#include <utility>

#include "hmm/word-graph.h"

namespace doppio {
namespace {

constexpr std::array kSilenceAlone = {kSilence};

/// The spoken words. A pause that the transcript marks is as optional as any other.
std::vector<int> WordsOf(std::span<const std::string> transcript, const Lexicon& lexicon) {
  std::vector<int> words;
  for (const Graph::State& state : WordGraphOf(transcript, lexicon).states) {
    if (!state.arcs.empty() && state.arcs[0].output != kPause)
      words.push_back(state.arcs[0].output);
  }
  return words;
}

/// Where a path can be between two words.
struct WordEnd {
  int state;
  int last_phone;
};

class NumeratorBuilder {
 public:
  explicit NumeratorBuilder(const HmmSet& hmms) : hmms_(hmms) {}

  /// The first phone gets an arc for each left neighbour.
  WordEnd Append(std::vector<WordEnd> ends, std::span<const int> phones) {
    for (const int phone : phones) {
      ++states_;
      for (const auto [from, left] : ends) {
        const auto [pdf, loop_pdf] = PdfsOf(hmms_, left, phone);
        arcs_.push_back({.from = from, .to = states_, .pdf = pdf, .loop_pdf = loop_pdf});
      }
      ends = {{states_, phone}};
    }
    return ends.front();
  }

  Numerator Finish(std::span<const WordEnd> ends) && {
    for (NumeratorArc& arc : arcs_)
      arc.is_final = std::ranges::count(ends, arc.to, &WordEnd::state) > 0;
    return std::move(arcs_);
  }

 private:
  const HmmSet& hmms_;
  int states_ = 0;  // after the start
  Numerator arcs_;
};

}  // namespace

Numerator NumeratorOf(std::span<const PhoneSegment> segments, const HmmSet& hmms) {
  NumeratorBuilder builder(hmms);
  const WordEnd end = builder.Append({{0, hmms.edge()}}, PhonesOf(segments));
  Numerator numerator = std::move(builder).Finish({&end, 1});
  for (size_t i = 0; i < segments.size(); ++i) numerator[i].frames = segments[i].frames;
  return numerator;
}

Numerator NumeratorOf(std::span<const std::string> transcript, const Lexicon& lexicon,
                      const HmmSet& hmms) {
  NumeratorBuilder builder(hmms);
  std::vector<WordEnd> ends = {{0, hmms.edge()}};
  ends.push_back(builder.Append(ends, kSilenceAlone));
  for (const int word : WordsOf(transcript, lexicon)) {
    const std::vector<WordEnd> before = std::exchange(ends, {});
    for (const Lexicon::Pronunciation& spoken : lexicon.Pronunciations(word))
      ends.push_back(builder.Append(before, spoken.phones));
    ends.push_back(builder.Append(ends, kSilenceAlone));
  }
  return std::move(builder).Finish(ends);
}

std::vector<int> RandomPhonesOf(std::span<const std::string> transcript, const Lexicon& lexicon,
                                std::mt19937& random) {
  std::vector<int> phones;
  const auto perhaps_pause = [&](unsigned percent) {
    if (random() % 100 < percent) phones.push_back(kSilence);
  };
  constexpr unsigned kAtEnds = 80;  // as in Kaldi's flat start
  constexpr unsigned kInBetween = 20;
  for (unsigned percent = kAtEnds; const int word : WordsOf(transcript, lexicon)) {
    perhaps_pause(std::exchange(percent, kInBetween));
    const std::span<const Lexicon::Pronunciation> all = lexicon.Pronunciations(word);
    std::ranges::copy(all[random() % all.size()].phones, std::back_inserter(phones));
  }
  perhaps_pause(phones.empty() ? 100 : kAtEnds);
  return phones;
}

}  // namespace doppio

#include "recogniser/word-search.h"

#include <algorithm>
#include <utility>

#include "decoder/bayes-risk.h"
#include "decoder/determinize.h"

namespace doppio {
namespace {

DecodeOptions ReadDecoding(const RecogniserFolder& folder, const RecogniserOptions& options,
                           bool needs_lattice) {
  DecodeOptions decoding;
  folder.ReadConfig("decode.conf", decoding);
  if (options.beam != 0) decoding.search.beam = options.beam;
  if (options.max_active != 0) decoding.search.max_active = options.max_active;
  if (!needs_lattice) decoding.search.lattice_beam = 0;
  decoding.aligns_lattices = true;
  return decoding;
}

double CostOf(const LatticePath& path, const LatticeScales& scales) {
  double cost = 0;
  for (const LatticeArc* arc : path) cost += scales.CostOf(*arc);
  return cost;
}

}  // namespace

WordSearch::WordSearch(const RecogniserFolder& folder, const RecogniserOptions& options)
    : needs_lattice_(options.confidences || options.alternatives > 0),
      alternatives_(options.alternatives),
      decoding_(ReadDecoding(folder, options, needs_lattice_)),
      loaded_(LoadGraph(folder.File("graph.fst"), decoding_)) {
  constexpr int kMostAlternatives = 1000;
  Require(alternatives_ >= 0 && alternatives_ <= kMostAlternatives,
          "--alternatives must be from 0 to {}", kMostAlternatives);
  if (folder.version() > 1) folder.ReadConfig("confidence.conf", calibration_);
}

std::vector<TimedWord> WordSearch::ReadLattice(BeamSearch& search, Segment& segment) const {
  const LatticeScales scales{options().acoustic_scale, decoding_.word_penalty};
  const Lattice lattice =
      Determinize(search.Finish(), options().lattice_beam, /*aligns_words=*/true).lattice;
  const std::vector<LatticePath> paths = BestPaths(lattice, scales, 1 + alternatives_);
  if (paths.empty()) return {};
  for (const LatticePath& path : std::span(paths).subspan(1)) {
    std::string text;
    for (const int word : WordsOf(path))
      text.append(text.empty() ? "" : " ").append(loaded_.words[word]);
    segment.alternatives.push_back(
        {std::move(text),
         static_cast<float>(CostOf(path, scales) - CostOf(paths.front(), scales))});
  }
  // The times stay those of the best path, so that they don't depend on the options.
  std::vector<TimedWord> words = TimedWordsOf(paths.front());
  const std::vector<TimedWord> judged = WordsWithConfidences(lattice, scales, false);
  for (size_t i = 0; i < words.size(); ++i)
    words[i].confidence = calibration_.Apply(judged.at(i).confidence.value_or(0));
  return words;
}

void WordSearch::Finish(BeamSearch& search, double frame_seconds, Segment& segment) const {
  const auto time_of = [&](double frame) {
    return std::min(segment.start + frame * frame_seconds, segment.end);
  };
  for (const TimedWord& word :
       needs_lattice_ ? ReadLattice(search, segment) : TimedWordsOf(search.BestPath())) {
    segment.words.push_back({loaded_.words[word.word], time_of(word.begin), time_of(word.end),
                             word.confidence.value_or(0)});
  }
}

}  // namespace doppio

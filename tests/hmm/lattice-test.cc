// Lattices and what is computed from them, against listing every path.
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>

#include "decoder/bayes-risk.h"
#include "decoder/beam-search.h"
#include "decoder/determinize.h"
#include "decoder/oracle.h"
#include "decoder/rescorer.h"
#include "fst/lattice-file.h"
#include "hmm/grammars.h"
#include "hmm/graph-builder.h"
#include "hmm/word-graph.h"
#include "support/matrices.h"
#include "support/sandbox.h"

namespace doppio {
namespace {

using Sentence = std::vector<int>;
using Costs = std::map<Sentence, double>;

void KeepLeast(Costs& costs, const Sentence& sentence, double cost) {
  double& least = costs.emplace(sentence, cost).first->second;
  least = std::min(least, cost);
}

std::vector<LatticePath> AllPaths(const Lattice& lattice, int state = 0) {
  if (state == lattice.last()) return {{}};
  std::vector<LatticePath> paths;
  for (const LatticeArc& arc : lattice.arcs[state]) {
    for (LatticePath& rest : AllPaths(lattice, arc.next)) {
      rest.insert(rest.begin(), &arc);
      paths.push_back(rest);
    }
  }
  return paths;
}

double CostOf(const LatticePath& path, const LatticeScales& scales) {
  double cost = 0;
  for (const LatticeArc* arc : path) cost += scales.CostOf(*arc);
  return cost;
}

Costs SentencesOf(const Lattice& lattice, const LatticeScales& scales) {
  Costs costs;
  for (const LatticePath& path : AllPaths(lattice))
    KeepLeast(costs, WordsOf(path), CostOf(path, scales));
  return costs;
}

/// Each sentence's best path through a graph, by dynamic programming over states and sentences.
Costs SentencesOf(const Graph& graph, const Matrix& scores, const LatticeScales& scales) {
  using Places = std::vector<Costs>;
  const std::function<void(Places&, const Arc&, Sentence, double)> follow =
      [&](Places& places, const Arc& arc, Sentence words, double cost) {
        if (arc.output > kPause) words.push_back(arc.output);
        cost += arc.cost + (arc.output > kPause ? scales.word_penalty : 0);
        KeepLeast(places[arc.next], words, cost);
        for (const Arc& next : graph.states[arc.next].arcs) {
          if (next.input == kEpsilon) follow(places, next, words, cost);
        }
      };
  Places places(graph.size());
  follow(places, {kEpsilon, kEpsilon, 0, graph.start}, {}, 0);
  for (int t = 0; t < scores.rows(); ++t) {
    const Places before = std::exchange(places, Places(graph.size()));
    for (int state = 0; state < graph.size(); ++state) {
      for (const Arc& arc : graph.states[state].arcs) {
        if (arc.input == kEpsilon) continue;
        for (const auto& [words, cost] : before[state])
          follow(places, arc, words, cost - scales.acoustic_scale * scores(t, arc.input - 1));
      }
    }
  }
  Costs costs;
  for (int state = 0; state < graph.size(); ++state) {
    for (const auto& [words, cost] : places[state])
      KeepLeast(costs, words, cost + graph.states[state].final_cost);
  }
  return costs;
}

/// With the words 1 to 3, epsilons, and often several paths for a sentence.
Lattice RandomLattice(int seed) {
  constexpr int kStates = 7;
  std::minstd_rand engine(seed + 1);
  std::uniform_real_distribution<float> cost(-1, 2);
  Lattice lattice{.arcs = std::vector<std::vector<LatticeArc>>(kStates)};
  for (int state = 0; state + 1 < kStates; ++state) {
    for (int i = 0; i < 3; ++i) {
      const int next = std::min<int>(state + 1 + engine() % 2, kStates - 1);
      lattice.arcs[state].push_back({static_cast<int>(engine() % 4), next, cost(engine),
                                     cost(engine), std::vector(next - state, 1 + i)});
    }
  }
  lattice.arcs.back().push_back({kEpsilon, Lattice::kEnd, cost(engine), 0});
  lattice.Sort();
  return lattice;
}

int EditDistance(std::span<const int> a, std::span<const int> b) {
  std::vector<int> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const int word : a) {
    int diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const int best =
          std::min({row[j] + 1, row[j - 1] + 1, diagonal + (word != b[j - 1] ? 1 : 0)});
      diagonal = std::exchange(row[j], best);
    }
  }
  return row.back();
}

class LatticeTest : public SandboxTest {
 protected:
  static constexpr double kRounding = 2e-3;  // states whose costs differ by 1e-3 are merged

  /// A loop of words with homophones, one that begins another, and two pronunciations.
  Graph MakeGraph() const {
    const std::string lexicon = WriteFile("lexicon", "a A\nan A B\nanne A B\nbee B C\nbee C\n");
    Succeed("hmm-init --num-states=2 lexicon hmm");
    const GraphBuilder builder(Path("hmm"), lexicon, {});
    return builder.Build(WordGraphOf(WordLoop(builder.lexicon()), "loop", builder.lexicon()));
  }

  static Lattice Decode(const Graph& graph, const Matrix& scores, const LatticeScales& scales,
                        float beam, bool aligns_words) {
    const SearchGraph search_graph(graph, nullptr, scales.word_penalty);
    BeamSearch search(search_graph);
    search.Run(scores, {.acoustic_scale = scales.acoustic_scale, .lattice_beam = beam});
    return Determinize(search.Finish(), beam, aligns_words).lattice;
  }
};

TEST_F(LatticeTest, HasEachSentenceWithinTheBeamOnceAtItsBestCost) {
  const Graph graph = MakeGraph();
  const LatticeScales scales{.acoustic_scale = 0.7, .word_penalty = -0.5};
  for (int seed = 0; seed < 12; ++seed) {
    const Matrix scores = RandomMatrix(5 + seed % 6, 8, seed, 3);
    const float beam = 1.0F + seed;
    const Costs all = SentencesOf(graph, scores, scales);
    const double best = std::ranges::min_element(all, {}, &Costs::value_type::second)->second;
    for (const bool aligns_words : {false, true}) {
      const Lattice lattice = Decode(graph, scores, scales, beam, aligns_words);
      const Costs kept = SentencesOf(lattice, scales);
      EXPECT_EQ(AllPaths(lattice).size(), kept.size());
      for (const auto& [words, cost] : all) {
        if (cost > best + beam - kRounding) continue;
        ASSERT_TRUE(kept.contains(words)) << seed;
        EXPECT_NEAR(kept.at(words), cost, kRounding) << seed;
      }
      for (const auto& [words, cost] : kept) EXPECT_GT(cost, all.at(words) - kRounding) << seed;
    }
  }
}

TEST_F(LatticeTest, AnAlignedArcHoldsJustItsWord) {
  // Without trees, a state with the pdf p has the transition-ids 2 p + 1 and 2 p + 2.
  const std::map<int, std::vector<Sentence>> pdfs_of = {{0, {{}, {0, 1}}},
                                                        {2, {{2, 3}}},
                                                        {3, {{2, 3, 4, 5}}},
                                                        {4, {{2, 3, 4, 5}}},
                                                        {5, {{4, 5, 6, 7}, {6, 7}}}};
  const Matrix scores = RandomMatrix(11, 8, 1, 3);
  const Lattice lattice = Decode(MakeGraph(), scores, {}, 10, /*aligns_words=*/true);
  ASSERT_GT(AllPaths(lattice).size(), 10);
  for (const LatticePath& path : AllPaths(lattice)) {
    int frames = 0;
    double acoustic_cost = 0;
    for (const LatticeArc* arc : path) {
      std::vector<int> pdfs;
      for (const int id : arc->transition_ids) {
        pdfs.push_back((id - 1) / 2);
        acoustic_cost += scores(frames++, pdfs.back());
      }
      acoustic_cost += arc->acoustic_cost;
      pdfs.erase(std::ranges::unique(pdfs).begin(), pdfs.end());
      EXPECT_THAT(pdfs_of.at(arc->word), testing::Contains(pdfs));
    }
    EXPECT_EQ(frames, scores.rows());
    EXPECT_NEAR(acoustic_cost, 0, kRounding);
  }
}

TEST_F(LatticeTest, ScoresThatSayNothingNarrowTheBeamAndKeepTheBestPath) {
  const SearchGraph graph(MakeGraph());
  BeamSearch search(graph);
  for (const float spread : {0.0F, 0.3F}) {
    const auto path = search.Run(RandomMatrix(3000, 8, 1, spread), {.lattice_beam = 8});
    const auto [lattice, was_narrowed] = Determinize(search.Finish(), 8, /*aligns_words=*/true);
    EXPECT_TRUE(was_narrowed);
    EXPECT_NEAR(CostOf(BestPaths(lattice, {}, 1).at(0), {}), path.cost, 0.01);  // floats
  }
}

TEST_F(LatticeTest, TheBestPathsAreTheBestSentencesInOrder) {
  const LatticeScales scales{.acoustic_scale = 0.3, .word_penalty = 0.4};
  for (int seed = 0; seed < 20; ++seed) {
    const Lattice lattice = RandomLattice(seed);
    std::multimap<double, Sentence> in_order;
    for (const auto& [words, cost] : SentencesOf(lattice, scales)) in_order.emplace(cost, words);
    const int count = seed % 2 == 0 ? 5 : 10'000;
    const std::vector<LatticePath> paths = BestPaths(lattice, scales, count);
    ASSERT_EQ(paths.size(), std::min<size_t>(count, in_order.size()));
    auto expected = in_order.begin();
    for (const LatticePath& path : paths) {
      EXPECT_EQ(WordsOf(path), expected->second);
      EXPECT_NEAR(CostOf(path, scales), expected++->first, 1e-9);
    }
  }
}

TEST_F(LatticeTest, TheOracleHasTheFewestErrors) {
  for (int seed = 0; seed < 40; ++seed) {
    const Lattice lattice = RandomLattice(seed);
    std::minstd_rand engine(seed + 1);
    Sentence reference(seed % 9);
    for (int& word : reference) word = 1 + static_cast<int>(engine() % 4);
    const Costs sentences = SentencesOf(lattice, {});
    const Sentence nearest = NearestSentence(lattice, reference);
    EXPECT_TRUE(sentences.contains(nearest));
    for (const auto& [words, cost] : sentences)
      ASSERT_LE(EditDistance(nearest, reference), EditDistance(words, reference)) << seed;
  }
}

/// A row of slots, each with the words 1 and 2 and then a word of its own.
Lattice Sausage(std::span<const float> first_probabilities) {
  Lattice lattice;
  for (const float probability : first_probabilities) {
    const int from = lattice.AddState();
    lattice.AddState();
    lattice.arcs[from] = {{1, from + 1, -std::log(probability), 0, {1, 1}},
                          {2, from + 1, 0, -2 * std::log(1 - probability), {1, 1}}};
    lattice.arcs[from + 1] = {{3 + from, from + 2, 0, 0, {1}}};
  }
  lattice.arcs.push_back({{kEpsilon, Lattice::kEnd, 0, 0}});
  lattice.Sort();
  return lattice;
}

// Far longer than the band of the edit distances.
TEST_F(LatticeTest, ConfidencesAreThePosteriorsOfALongSentence) {
  std::vector<float> probabilities(700);
  for (size_t i = 0; i < probabilities.size(); ++i) probabilities[i] = 0.13F + 0.1F * (i % 8);
  const Lattice lattice = Sausage(probabilities);
  const std::vector<TimedWord> words =
      WordsWithConfidences(lattice, {.acoustic_scale = 0.5}, /*minimises_risk=*/true);
  ASSERT_EQ(words.size(), 2 * probabilities.size());
  Sentence reference;
  for (int i = 0; i < std::ssize(probabilities); ++i) {
    const TimedWord& word = words[size_t{2} * i];
    ASSERT_EQ(word.word, probabilities[i] > 0.5 ? 1 : 2);
    ASSERT_NEAR(word.confidence.value_or(0), std::max(probabilities[i], 1 - probabilities[i]),
                1e-3);
    ASSERT_NEAR(word.begin, 3 * i, 1e-2);
    reference.insert(reference.end(), {1 + i % 2, 3 + 2 * i});
  }
  EXPECT_EQ(NearestSentence(lattice, reference), reference);
}

TEST_F(LatticeTest, TheLeastRiskNeedNotBeTheBestPath) {
  // 1 2 has 40%, 3 4 and 3 2 have 25%, and 3 5 has 10%.
  const auto arc = [](int word, int next, float probability) {
    return LatticeArc{word, next, -std::log(probability), 0, {1}};
  };
  Lattice lattice{{{arc(1, 1, 0.4), arc(3, 2, 1)},
                   {arc(2, 3, 1)},
                   {arc(4, 3, 0.25), arc(2, 3, 0.25), arc(5, 3, 0.1)},
                   {{kEpsilon, Lattice::kEnd, 0, 0}}}};
  lattice.Sort();
  const std::vector<TimedWord> likeliest = WordsWithConfidences(lattice, {}, false);
  const std::vector<TimedWord> safest = WordsWithConfidences(lattice, {}, true);
  EXPECT_EQ(likeliest.at(0).word, 1);
  EXPECT_NEAR(likeliest.at(0).confidence.value_or(0), 0.4, 1e-5);
  EXPECT_EQ(safest.at(0).word, 3);
  EXPECT_NEAR(safest.at(1).confidence.value_or(0), 0.65, 1e-5);
}

/// Of the words 1 to 3, with a third of the n-grams missing.
NgramModel RandomModel(int order, int seed) {
  std::minstd_rand engine(seed);
  std::uniform_real_distribution<float> score(-1.5, 0);
  NgramModel model;
  for (const char* word : {"<s>", "1", "2", "3", "</s>"}) model.words().Add(word);
  std::vector<Sentence> ngrams = {{}};
  for (size_t i = 0; i < ngrams.size(); ++i) {
    if (std::ssize(ngrams[i]) == order || (i > 0 && ngrams[i].back() == 4)) continue;
    for (int word = i == 0 ? 0 : 1; word < 5; ++word) {
      if (i > 0 && engine() % 3 == 0) continue;
      Sentence ngram = ngrams[i];
      ngram.push_back(word);
      NgramModel::Scores& scores = model.Add(ngram);
      scores.probability = word == 0 ? NgramModel::kImpossible : score(engine);
      scores.back_off = std::ssize(ngram) < order ? score(engine) : 0;
      ngrams.push_back(ngram);
    }
  }
  return model;
}

/// `as_graph` takes the best of all ways to back off, and not only the model's own.
double SentenceCost(const NgramModel& model, Sentence history, std::span<const int> rest,
                    bool as_graph) {
  if (rest.empty()) return 0;
  double cost = kNever;
  Sentence ngram = history;
  ngram.push_back(rest.front());
  if (const NgramModel::Scores* scores = model.Find(ngram))
    cost = SentenceCost(model, ngram, rest.subspan(1), as_graph) -
           std::numbers::ln10 * scores->probability;
  if (history.empty() || (cost != kNever && !as_graph)) return cost;
  const NgramModel::Scores* scores = model.Find(history);
  history.erase(history.begin());
  return std::min(cost, SentenceCost(model, history, rest, as_graph) -
                            std::numbers::ln10 * (scores != nullptr ? scores->back_off : 0));
}

TEST_F(LatticeTest, RescoringReplacesEachSentencesLanguageCost) {
  const std::vector<std::string> names = {"<eps>", "1", "2", "3"};
  for (int seed = 1; seed < 10; ++seed) {
    const NgramModel old_model = RandomModel(1 + seed % 3, seed);
    const NgramModel new_model = RandomModel(4, 100 + seed);
    const Lattice lattice = RandomLattice(seed);
    const Costs before = SentencesOf(lattice, {});
    const Costs after = SentencesOf(Rescorer(old_model, new_model, names).Run(lattice), {});
    ASSERT_EQ(after.size(), before.size());
    for (const auto& [words, cost] : before) {
      Sentence ended = words;
      ended.push_back(4);
      EXPECT_NEAR(after.at(words),
                  cost - SentenceCost(old_model, {0}, ended, /*as_graph=*/true) +
                      SentenceCost(new_model, {0}, ended, /*as_graph=*/false),
                  kRounding);
    }
  }
}

TEST_F(LatticeTest, EveryCutOfAFileIsRefused) {
  const Lattice lattice = RandomLattice(1);
  for (const bool binary : {false, true}) {
    std::string bytes;
    Output output(&bytes);
    Codec<Lattice>::Write(output, lattice, binary);
    output.Close();
    const auto read = [&](size_t size) {
      Input input(WriteFile(fmt::format("{}{}", binary, size), bytes.substr(0, size)));
      return Codec<Lattice>::Read(input);
    };
    EXPECT_EQ(SentencesOf(read(bytes.size()), {}), SentencesOf(lattice, {}));
    for (size_t size = 0; size < bytes.size(); ++size) EXPECT_THROW(read(size), Error) << size;
  }
}

}  // namespace
}  // namespace doppio

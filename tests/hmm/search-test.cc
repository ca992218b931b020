// Graphs and the search through them, against trying every sentence.
#include <cmath>
#include <numbers>

#include "decoder/aligner.h"
#include "hmm/grammars.h"
#include "hmm/state-tying.h"
#include "hmm/word-graph.h"
#include "support/matrices.h"
#include "support/sandbox.h"

namespace doppio {
namespace {

using Words = std::vector<std::string>;

// With homophones, a word that begins another, a variant, and one that sounds like a pause.
constexpr std::string_view kLexicon = "a A\nan A B\nanne A B\nbee B C\nbee(2) C\nhush SIL\n";

// `b` is in no lexicon, and nothing continues `bee a` or `hush`.
constexpr std::string_view kTrigram = R"(Any text may come first.
\data\
ngram 1=8
ngram 2 = 5
ngram 3=3
\1-grams:
-99 <s> -0.3
-0.9 </s>
-0.6 a -0.2
-0.7 an 0.1
-0.8 anne
-0.5 bee -0.4
-0.9 hush -0.3
-0.4 b
\2-grams:
-0.2 <s> bee -0.1
-0.3 a a -0.5
-0.1 an </s>
-0.2 bee a -0.2
-0.1 anne bee
\3-grams:
-0.05 <s> bee anne
-0.1 a a </s>
-0.1 a a bee
\end\
)";

/// Finds the least cost of some scores without any graph.
struct BruteForce {
  const GraphBuilder& builder;
  const NgramModel& model;
  const Matrix& scores;

  double OfPhones(const std::vector<int>& phones) const {
    std::vector<int> pdfs;
    for (size_t i = 0; i < phones.size(); ++i) {
      const Neighbours around{i > 0 ? phones[i - 1] : kSilence,
                              i + 1 < phones.size() ? phones[i + 1] : kSilence};
      for (const int state : {0, 1})
        pdfs.push_back(builder.hmms().PdfOf({phones[i], state}, around));
    }
    std::vector<double> costs(pdfs.size() + 1, kNever);
    costs[0] = 0;
    for (int t = 0; t < scores.rows(); ++t) {
      for (size_t i = pdfs.size(); i > 0; --i)
        costs[i] = std::min(costs[i], costs[i - 1]) - scores(t, pdfs[i - 1]);
      costs[0] = kNever;
    }
    return costs.back();
  }

  /// The best way to go on from these phones: pause, back off, say a word, or end.
  double After(const std::vector<int>& history, const std::vector<int>& phones) const {
    if (2 * std::ssize(phones) > scores.rows()) return kNever;
    const auto joined = [](std::vector<int> a, const std::vector<int>& b) {
      a.insert(a.end(), b.begin(), b.end());
      return a;
    };
    double best = std::numbers::ln2 + After(history, joined(phones, {kSilence}));
    if (!history.empty()) {
      const NgramModel::Scores* listed = model.Find(history);
      best = std::min(best, After({history.begin() + 1, history.end()}, phones) -
                                std::numbers::ln10 * (listed != nullptr ? listed->back_off : 0));
    }
    for (int word = 0; word < model.words().size(); ++word) {
      const std::vector<int> ngram = joined(history, {word});
      if (model.Find(ngram) == nullptr) continue;
      const double cost = -std::numbers::ln10 * model.Find(ngram)->probability;
      if (model.words()[word] == "</s>") best = std::min(best, cost + OfPhones(phones));
      const int id = builder.lexicon().FindSpoken(model.words()[word]).value_or(kEpsilon);
      for (const Lexicon::Pronunciation& spoken : builder.lexicon().Pronunciations(id))
        best = std::min(best, cost + After(ngram, joined(phones, spoken.phones)));
    }
    return best;
  }
};

class SearchTest : public SandboxTest {
 protected:
  /// Phones of two states, with so many random splits.
  GraphBuilder MakeBuilder(int splits) const {
    const std::string lexicon = WriteFile("lexicon", kLexicon);
    Succeed("hmm-init --num-states=2 lexicon hmm");
    HmmSet hmms = HmmSet::Read(Path("hmm"));
    std::minstd_rand engine(splits);
    for (int i = 0; i < splits; ++i) {
      hmms.Split(engine() % hmms.pdfs(), {i % 2 == 0, {static_cast<int>(engine() % 4)}});
    }
    hmms.Write(Path("hmm"));
    return {Path("hmm"), lexicon, {}};
  }

  /// Scores that favour these pdfs, among noise.
  static Matrix ScoresFor(const std::vector<int>& alignment, int pdfs) {
    Matrix scores = RandomMatrix(static_cast<int>(alignment.size()), pdfs, 1, 0.3);
    for (int t = 0; t < scores.rows(); ++t) scores(t, alignment[t]) += 8;
    return scores;
  }
};

TEST_F(SearchTest, FindsTheBestOfAllSentences) {
  const NgramModel model = NgramModel::ReadArpa(WriteFile("arpa", kTrigram));
  for (const int splits : {0, 30}) {
    const GraphBuilder builder = MakeBuilder(splits);
    const Graph words = WordGraphOf(model, "arpa", builder.lexicon());
    const SearchGraph graph(builder.Build(words));
    BeamSearch search(graph);
    for (int seed = 0; seed < 12; ++seed) {
      const Matrix scores = RandomMatrix(2 + seed % 6, builder.hmms().pdfs(), seed, 4);
      const double best =
          BruteForce{builder, model, scores}.After({model.words().Find("<s>").value_or(0)}, {});
      const auto path = search.Run(scores, {});
      EXPECT_TRUE(path.is_complete);
      EXPECT_NEAR(path.cost, best, 1e-3) << splits << " splits, seed " << seed;  // floats
      EXPECT_EQ(path.pdfs.size(), scores.rows());
    }
  }
}

TEST_F(SearchTest, ACtcGraphHasJustThePathsThatSayItsWords) {
  const std::string lexicon = WriteFile("lexicon", "a A\nan A B\nbb B B\n");
  Succeed("hmm-init --ctc lexicon hmm");
  const GraphBuilder builder(Path("hmm"), lexicon, {});
  // The same phone twice within a word, and across two.
  for (const Words& words : {Words{"an", "a"}, Words{"a", "an"}, Words{"a", "bb"}, Words{}}) {
    const std::vector<int> phones = PhonesOf(words, builder.lexicon());
    const Graph sentence = WordGraphOf(words, builder.lexicon());
    const SearchGraph graph(builder.Build(sentence));
    BeamSearch search(graph);
    for (int code = 0; code < 3 * 3 * 3 * 3 * 3 * 3; ++code) {
      std::vector<int> path;
      for (int rest = code; path.size() < 6; rest /= 3) path.push_back(rest % 3);
      const auto found = search.Run(ScoresFor(path, 3), {});
      const bool is_in_graph = found.is_complete && found.pdfs == path;
      path.erase(std::ranges::unique(path).begin(), path.end());
      std::erase(path, kSilence);
      ASSERT_EQ(is_in_graph, path == phones) << code;
    }
  }
}

TEST_F(SearchTest, ANarrowBeamFollowsALongRecording) {
  const GraphBuilder builder = MakeBuilder(0);
  const SearchGraph graph(
      builder.Build(WordGraphOf(WordLoop(builder.lexicon()), "loop", builder.lexicon())));
  BeamSearch search(graph);
  // Enough steps for the dead ones to be swept up more than once.
  std::vector<int> alignment;
  for (int i = 0; i < 100'000; ++i) alignment.insert(alignment.end(), {2, 3, 3, 4, 5, 6, 6, 7});
  const Matrix scores = ScoresFor(alignment, 8);
  EXPECT_TRUE(search.Run(scores, {}).pdfs == alignment);
  EXPECT_TRUE(search.Run(scores, {.beam = 4, .min_active = 0, .max_active = 3}).pdfs == alignment);
}

TEST_F(SearchTest, FramesMayComeInAnyPieces) {
  const GraphBuilder builder = MakeBuilder(30);
  const NgramModel model = NgramModel::ReadArpa(WriteFile("arpa", kTrigram));
  const SearchGraph graph(builder.Build(WordGraphOf(model, "arpa", builder.lexicon())));
  const Matrix scores = RandomMatrix(61, builder.hmms().pdfs(), 1, 4);
  const SearchOptions options{.beam = 6, .min_active = 0};
  BeamSearch whole(graph);
  BeamSearch pieces(graph);
  pieces.Begin(options);
  for (int first = 0, count = 0; first < scores.rows(); first += count) {
    count = std::min(count + 1, scores.rows() - first);
    pieces.Advance(ConstMatrixView(scores).RowRange(first, count));
    const auto expected = whole.Run(ConstMatrixView(scores).RowRange(0, first + count), options);
    EXPECT_EQ(pieces.BestPath().pdfs, expected.pdfs);
    EXPECT_EQ(pieces.BestPath().cost, expected.cost);
  }
}

TEST_F(SearchTest, AlignsAgainWithoutTheBeamAndKnowsWhatIsTooShort) {
  const GraphBuilder builder = MakeBuilder(0);
  const Matrix scores = ScoresFor({0, 1, 1, 1, 1, 1}, 8);
  const SearchOptions narrow{.beam = 0.1, .min_active = 0};
  EXPECT_THAT(ForceAlign(builder, Words{"an", "a"}, scores, narrow).pdfs,
              testing::ElementsAre(2, 3, 4, 5, 2, 3));
  EXPECT_FALSE(ForceAlign(builder, Words{"an", "an"}, scores, narrow).is_complete);
}

TEST_F(SearchTest, AnEvenAlignmentHasPausesIfThereIsRoom) {
  const GraphBuilder builder = MakeBuilder(0);
  const auto align = [&](int frames) { return AlignEvenly(builder, Words{"<s>", "bee"}, frames); };
  EXPECT_EQ(align(3), std::nullopt);
  EXPECT_EQ(align(5), (std::vector{4, 4, 5, 6, 7}));
  EXPECT_EQ(align(8), (std::vector{0, 1, 4, 5, 6, 7, 0, 1}));
}

TEST_F(SearchTest, PausesGoToSilenceAndThePhonesShareTheRest) {
  const GraphBuilder builder = MakeBuilder(0);
  const auto align = [&](std::string_view frames) {
    std::vector<bool> is_pause;
    for (const char frame : frames) is_pause.push_back(frame == '.');
    return AlignAroundPauses(builder, Words{"bee"}, is_pause);
  };
  EXPECT_EQ(align("....xxx..xxxxx"), (std::vector{0, 0, 1, 1, 4, 4, 5, 0, 1, 5, 6, 6, 7, 7}));
  EXPECT_EQ(align("xxxxxxxx"), (std::vector{0, 1, 4, 5, 6, 7, 0, 1}));
  EXPECT_EQ(align("..xxx..."), align("xxxxxxxx"));
  EXPECT_EQ(align(".x."), std::nullopt);
}

TEST_F(SearchTest, TyingFindsTheNeighboursThatMatter) {
  const GraphBuilder builder = MakeBuilder(0);
  TreeGrower grower(builder.hmms());
  // The last state of A sounds otherwise before B or C. The other column makes those two alike.
  std::minstd_rand engine(5);
  std::vector<int> alignment;
  for (int i = 0; i < 800; ++i) {
    const int phone = static_cast<int>(engine() % 4);
    alignment.insert(alignment.end(), {2 * phone, 2 * phone + 1});
  }
  Matrix vectors = RandomMatrix(1600, 2, 1, 0.1);
  for (int t = 0; t < 1600; ++t) {
    vectors(t, 0) += alignment[t] >= 4 ? 1 : 0;
    if (alignment[t] == 3 && t < 1599 && alignment[t + 1] >= 4) vectors(t, 1) += 1;
  }
  grower.Add(alignment, vectors);
  const HmmSet tied = grower.Grow({.pdfs = 9, .min_frames = 10});
  const auto before = [&](int right) { return tied.PdfOf({1, 1}, {kSilence, right}); };
  EXPECT_EQ(before(0), before(1));
  EXPECT_EQ(before(2), before(3));
  EXPECT_NE(before(1), before(2));
  EXPECT_EQ(grower.Grow({.pdfs = 99, .min_frames = 150}).pdfs(), 8);
}

TEST_F(SearchTest, BigramsSumToOneAndFollowTheCounts) {
  const Lexicon lexicon(WriteFile("lexicon", kLexicon));
  const std::string text = "ark:" + WriteFile("text", "u a bee a\nv <s> a <sil> bee zed an </s>\n");
  for (const Smoothing smoothing : {Smoothing::kAddOne, Smoothing::kWittenBell}) {
    EstimateBigram(lexicon, text, smoothing).WriteArpa(Path("arpa"));
    const NgramModel model = NgramModel::ReadArpa(Path("arpa"));
    const auto probability = [&](std::string_view last, std::string_view word) {
      const int a = model.words().Find(last).value_or(-1);
      const int b = model.words().Find(word).value_or(-1);
      const NgramModel::Scores* pair = model.Find(std::array{a, b});
      return std::pow(10, pair != nullptr ? pair->probability
                                          : model.Find(std::array{a})->back_off +
                                                model.Find(std::array{b})->probability);
    };
    for (const char* last : {"<s>", "a", "bee", "hush"}) {
      double sum = 0;
      for (const std::string& word : model.words().names()) sum += probability(last, word);
      EXPECT_NEAR(sum, 1, 1e-5) << last;
    }
    // Two of the three words after `a`, of two kinds; and 2 of 8 in all, among 6 choices.
    EXPECT_NEAR(probability("a", "bee"),
                smoothing == Smoothing::kAddOne ? 3.0 / 9 : (2 + 2 * 3.0 / 14) / 5, 1e-5);
  }
}

}  // namespace
}  // namespace doppio

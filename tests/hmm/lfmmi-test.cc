// The HMMs, trees and graphs of LF-MMI.
#include <cmath>
#include <set>

#include "hmm/biphone-tying.h"
#include "hmm/lfmmi-supervision.h"
#include "hmm/phone-model.h"
#include "support/matrices.h"
#include "support/sandbox.h"

namespace doppio {
namespace {

using testing::HasSubstr;

class LfMmiGraphsTest : public SandboxTest {
 protected:
  /// Silence is phone 0; A_B, A_I, A_E and A_S are 1 to 4, and the forms of B are 5 to 8.
  HmmSet MakeHmms() const {
    WriteFile("lexicon", "a A\nab A B\nab B\nbab B A B\n");
    Succeed("hmm-init --lfmmi lexicon hmm");
    return HmmSet::Read(Path("hmm"));
  }

  /// The phones of each path from a state on, for HMMs without trees.
  static std::set<std::vector<int>> PathsOf(const Numerator& numerator, int state = 0) {
    std::set<std::vector<int>> paths;
    for (const NumeratorArc& arc : numerator) {
      if (arc.from != state) continue;
      if (arc.is_final) paths.insert({arc.pdf / 2});
      for (std::vector<int> rest : PathsOf(numerator, arc.to)) {
        rest.insert(rest.begin(), arc.pdf / 2);
        paths.insert(rest);
      }
    }
    return paths;
  }
};

TEST_F(LfMmiGraphsTest, AlignedPhonesAreMarkedByTheirPlaceInTheWord) {
  MakeHmms();
  std::string scores = "u [";
  for (const int best : {0, 1, 2, 3, 3, 4, 5, 2, 3, 4, 5}) {
    for (int pdf = 0; pdf < 6; ++pdf) scores += pdf == best ? " 0" : " -50";
    scores += "\n";
  }
  WriteFile("scores", scores + "]\n");
  WriteFile("text", "u a bab\n");
  EXPECT_EQ(Succeed(R"(hmm-init --num-states=2 lexicon mono &&
      align-words --lfmmi-hmms=hmm mono lexicon ark:text ark:scores ark,t:- | tee ali | xargs)")
                .out,
            "u 0 1 8 9 9 10 11 4 5 14 15\n");
  EXPECT_THAT(Succeed("make-numerators hmm ark:ali ark,t:-").out,
              testing::StartsWith("u -1 0 1 0 1 2 0 1 2 8 9 3 0 2 3 10 11 2 0 "));
  EXPECT_THAT(Failure("echo u 0 1 1 3 | make-numerators hmm ark:- ark:out"),
              HasSubstr("utterance u: frame 3"));
  EXPECT_THAT(Failure("make-denominator mono ark:ali out"), HasSubstr("mono is not for LF-MMI"));
}

TEST_F(LfMmiGraphsTest, ATranscriptsNumeratorHasEveryPronunciationAndPause) {
  const HmmSet hmms = MakeHmms();
  const Lexicon lexicon(Path("lexicon"), &hmms.phones());
  const std::vector<std::string> words = {"<s>", "ab", "a"};
  const Numerator numerator = NumeratorOf(words, lexicon, hmms);
  std::set<std::vector<int>> drawn;
  std::mt19937 random(1);
  for (int i = 0; i < 3000; ++i) drawn.insert(RandomPhonesOf(words, lexicon, random));
  EXPECT_EQ(PathsOf(numerator), drawn);
  EXPECT_EQ(drawn.size(), 16);
  EXPECT_TRUE(drawn.contains({0, 1, 7, 0, 4}));
  EXPECT_EQ(FewestPhones(numerator), 2);
  EXPECT_EQ(ParseNumerator(ToIntegers(numerator)), numerator);
}

TEST_F(LfMmiGraphsTest, TheDenominatorGivesEachSentenceItsShare) {
  const HmmSet hmms = MakeHmms();
  PhoneModel model(hmms);
  for (const std::vector<int>& phones :
       {std::vector{1, 2, 3, 4}, {1, 2, 3, 4}, {1, 2, 3, 8}, {5, 2, 3, 0}})
    model.Add(phones);
  // Each phone has one frame, and leaves with a probability of 1/2.
  const auto probability = [](const Graph& graph, const std::vector<int>& phones) {
    int state = graph.start;
    double cost = 0;
    for (const int phone : phones) {
      const auto arc = std::ranges::find(graph.states[state].arcs, 2 * phone + 1, &Arc::input);
      if (arc == graph.states[state].arcs.end()) return 0.0;
      cost += arc->cost;
      state = arc->next;
    }
    return 16 * std::exp(-cost - graph.states[state].final_cost);
  };
  const Graph trigram = model.DenominatorGraph(0);
  const Graph fourgram = model.DenominatorGraph(5);
  EXPECT_NEAR(probability(trigram, {5, 2, 3, 4}), 0.25 * 0.5, 1e-6);
  EXPECT_NEAR(probability(fourgram, {1, 2, 3, 4}), 0.5, 1e-6);
  EXPECT_EQ(probability(fourgram, {5, 2, 3, 4}), 0);
  for (const Graph::State& state : fourgram.states) {
    double sum = std::exp(-state.final_cost);
    for (const Arc& arc : state.arcs) sum += std::exp(-arc.cost);
    EXPECT_NEAR(sum, 1, 1e-6);
  }
}

TEST_F(LfMmiGraphsTest, TreesFindTheLeftNeighboursAndPlacesThatMatter) {
  const HmmSet hmms = MakeHmms();
  // A starts otherwise after B, and B goes on otherwise at a word's end.
  std::minstd_rand engine(5);
  std::vector<int> alignment;
  Matrix vectors = RandomMatrix(4 * 900, 1, 1, 0.1);
  for (int t = 0, left = 0; t < vectors.rows();) {
    const int phone = static_cast<int>(engine() % 9);
    alignment.insert(alignment.end(), {2 * phone, 2 * phone + 1, 2 * phone + 1, 2 * phone + 1});
    for (int i = 0; i < 3; ++i) vectors(t++, 0) += phone >= 1 && phone <= 4 && left >= 5 ? 1 : 0;
    vectors(t++, 0) += phone >= 7 ? 2 : 0;
    left = phone;
  }
  BiphoneGrower grower(hmms);
  grower.Add(alignment, vectors);
  grower.Grow({.pdfs = 8, .min_frames = 10}).Write(Path("tied"));
  const HmmSet tied = ReadLfMmiHmms(Path("tied"));
  for (int phone = 1; phone < 9; ++phone) {
    for (int left = 0; left <= tied.edge(); ++left) {
      const auto [first, loop] = PdfsOf(tied, left, phone);
      EXPECT_EQ(first >= 6, phone <= 4 && left >= 5 && left < 9) << left << " " << phone;
      EXPECT_EQ(loop == PdfsOf(tied, 0, 8).loop, phone >= 7) << left << " " << phone;
    }
  }
}

}  // namespace
}  // namespace doppio

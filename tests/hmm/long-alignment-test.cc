// align-words on long recordings whose transcripts are incomplete.
#include <random>

#include "base/text.h"
#include "io/table-writer.h"
#include "support/matrices.h"
#include "support/sandbox.h"

namespace doppio {
namespace {

class LongAlignmentTest : public SandboxTest {
 protected:
  static constexpr int kPhones = 10;
  static constexpr int kWords = 600;
  static constexpr int kWordFrames =
      42;  // three phones of three states of four frames, and a pause

  LongAlignmentTest() {
    std::mt19937 random(2);
    std::string lexicon;
    std::vector<std::array<int, 3>> spellings(40);
    for (size_t word = 0; word < spellings.size(); ++word) {
      for (int& phone : spellings[word]) phone = 1 + static_cast<int>(random() % kPhones);
      const auto [a, b, c] = spellings[word];
      lexicon += fmt::format("w{} p{} p{} p{}\n", word, a, b, c);
    }
    WriteFile("lexicon", lexicon);
    WriteFile("hmm", "doppio-hmms 1\nstates 3 phones SIL p1 p2 p3 p4 p5 p6 p7 p8 p9 p10\nend\n");

    Matrix scores(kWords * kWordFrames, 3 * (1 + kPhones));
    for (float& score : scores.values()) score = -4 - static_cast<float>(random() % 9);
    for (int i = 0; i < kWords; ++i) {
      said_.push_back(random() % spellings.size());
      for (int t = 0; t < kWordFrames; ++t) {
        const int pdf = t < 36 ? 3 * spellings[said_.back()][t / 12] + t % 12 / 4 : (t - 36) / 2;
        scores(i * kWordFrames + t, pdf) = 0;
      }
    }
    TableWriter<Matrix> table("ark:" + Path("scores"));
    table.Write("u", scores);
    table.Close();
  }

  /// How many of the other words are over a second off, without `count` words from `first` on.
  int CountMisplaced(int first, int count) {
    std::string text = "u";
    std::vector<double> starts;
    for (int i = 0; i < kWords; ++i) {
      if (i >= first && i < first + count) continue;
      text += fmt::format(" w{}", said_[i]);
      starts.push_back(0.01 * i * kWordFrames);
    }
    WriteFile("text", text);
    const std::string ctm =
        Succeed("align-words --ctm=- hmm lexicon ark:text ark:scores ark:ali").out;
    const std::vector<std::string_view> lines = Split(ctm, "\n");
    int misplaced = 0;
    for (size_t i = 0; i < starts.size(); ++i)
      misplaced += std::abs(ParseNumber<double>(Split(lines.at(i))[2]) - starts[i]) > 1 ? 1 : 0;
    return misplaced;
  }

  std::vector<size_t> said_;
};

TEST_F(LongAlignmentTest, TheOtherWordsKeepTheirTimes) {
  EXPECT_EQ(CountMisplaced(0, 0), 0);
  // A gap's neighbours may also be said within it.
  for (const auto& [first, count] : {std::pair(50, 5), {50, 20}, {200, 100}, {0, 30}, {570, 30}})
    EXPECT_LE(CountMisplaced(first, count), 5) << count << " words from " << first;
}

}  // namespace
}  // namespace doppio

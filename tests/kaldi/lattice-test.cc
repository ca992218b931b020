// Lattices, between doppio's programs and Kaldi's.
#include "kaldi/small-language.h"

namespace doppio {
namespace {

class KaldiLatticeTest : public SmallLanguageTest {
 protected:
  static constexpr double kRounding = 5e-3;  // of floats, and of six digits

  /// our.lats and their.lats, of one graph and the same scores.
  void DecodeBothWays() const {
    WriteMonophoneGraph();
    WriteScores(2 * kPhones);
    Succeed(R"(search='--beam=100 --lattice-beam=5'
        decode-words $search --transition-model=mdl --lattices=ark:our.lats HCLG.fst ark:scores ark:/dev/null &&
        $KALDI/latgen-faster-mapped $search mdl HCLG.fst ark:scores ark:their.lats)");
  }

  /// Both have a CTM file's words, and nearly its numbers.
  void ExpectSameCtm(std::string_view ours, std::string_view theirs) const {
    const std::string files[] = {ReadFile(ours), ReadFile(theirs)};
    const std::vector<std::string_view> a = Split(files[0], " \n");
    const std::vector<std::string_view> b = Split(files[1], " \n");
    ASSERT_GT(b.size(), 600);
    ASSERT_EQ(a.size(), b.size());
    int differences = 0;
    for (size_t i = 0; i < a.size(); ++i) {
      // Kaldi rounds times to frames.
      const bool differs = std::abs(ParseNumber<double>(a[i]) - ParseNumber<double>(b[i])) > 0.011;
      EXPECT_FALSE(differs && i % 6 == 4) << "the word of line " << i / 6;
      differences += differs ? 1 : 0;
    }
    // Two substitutions tie with an insertion and a deletion, and rounding decides that.
    EXPECT_LE(differences, a.size() / 100);
  }
};

TEST_F(KaldiLatticeTest, TheBestSentencesAreKaldisWhoeverMakesOrReadsThem) {
  DecodeBothWays();
  const std::string theirs = KaldisBest("their.lats", "words", 3);
  ExpectSameSentences(KaldisBest("our.lats", "words", 3), theirs, kRounding);
  Succeed(
      R"(decode-words --beam=100 --lattice-beam=5 --transition-model=mdl --lattices=ark,t:our.txt \
               HCLG.fst ark:scores ark:/dev/null &&
             $KALDI/lattice-copy ark:their.lats ark,t:their.txt &&
             $KALDI/lattice-copy --write-compact=false ark:their.lats ark:frames.lats &&
             $KALDI/lattice-copy --write-compact=false ark:their.lats ark,t:frames.txt)");
  ExpectSameSentences(KaldisBest("our.txt", "words", 3), theirs, kRounding);
  for (const char* file : {"our.lats", "their.lats", "their.txt", "frames.lats", "frames.txt"})
    ExpectSameSentences(OurBest(file, "words", 3), theirs, kRounding);
}

TEST_F(KaldiLatticeTest, ConfidencesAreKaldis) {
  WriteLanguage();
  WriteScores(3 * (1 + kPhones));
  Succeed(R"(hmm-init lexicon hmm && make-graph hmm lexicon arpa graph &&
      decode-words --acoustic-scale=0.3 --lattice-beam=4 --lattices=ark:lats --align-lattices graph \
        ark:scores ark:/dev/null)");
  for (const bool mbr : {false, true}) {
    Succeed(fmt::format(
        R"(lattice-word-confidence --acoustic-scale=0.3 --decode-mbr={0} ark:lats ours &&
        $KALDI/lattice-to-ctm-conf --acoustic-scale=0.3 --decode-mbr={0} --confidence-digits=3 ark:lats theirs)",
        mbr));
    ExpectSameCtm("ours", "theirs");
  }
}

TEST_F(KaldiLatticeTest, RescoringIsKaldis) {
  WriteLanguage();
  WriteScores(3 * (1 + kPhones));
  WriteFile("other", RandomText(2, kWords));
  Succeed(R"(hmm-init lexicon hmm && make-graph hmm lexicon arpa graph &&
      make-grammar lexicon ark:other new.arpa &&
      decode-words --lattice-beam=4 --lattices=ark:lats --write-words=words graph ark:scores ark:/dev/null &&
      lattice-rescore --word-symbol-table=words arpa new.arpa ark:lats ark:our.lats)");
  // As in Kaldi's lmrescore_const_arpa.sh.
  Succeed(R"sh(PATH=$KALDI:$PATH
      number() { awk -v word="$1" '$1 == word { print $2 }' words; }
      awk 'FNR == NR { id[$1] = $2; next } /^-?[0-9]/ { for (i = 2; i <= NF; ++i) if ($i in id) $i = id[$i] } 1' \
        OFS='\t' words new.arpa >new.int &&
      arpa-to-const-arpa --bos-symbol=$(number '<s>') --eos-symbol=$(number '</s>') --unk-symbol=-1 new.int carpa &&
      arpa2fst --disambig-symbol='#0' --read-symbol-table=words arpa | fstproject --project_type=output >G.fst &&
      lattice-lmrescore --lm-scale=-1 ark:lats G.fst ark:- |
        lattice-lmrescore-const-arpa ark:- carpa ark:their.lats)sh");
  ExpectSameSentences(OurBest("our.lats", "words", 3), KaldisBest("their.lats", "words", 3),
                      kRounding);
}

TEST_F(KaldiLatticeTest, TheOracleMakesAsManyErrorsAsKaldis) {
  DecodeBothWays();
  const std::string counts = " | score-words ark:ref ark:- | sed -n '1s/,.*//p'";
  Succeed(R"(sed 's/^u//; 20q' text >ref &&
             awk '{ for (i = 2; i <= NF; ++i) $i = substr($i, 2) + 1; print }' ref >ref.int)");
  const std::string theirs = Succeed(R"($KALDI/lattice-oracle ark:their.lats ark:ref.int ark,t:- |
      awk '{ for (i = 2; i <= NF; ++i) $i = "w" $i - 1; print }')" +
                                     counts)
                                 .out;
  EXPECT_THAT(theirs, testing::StartsWith("%WER"));
  EXPECT_EQ(Succeed("lattice-oracle-words --word-symbol-table=words ark:their.lats ark:ref ark:-" +
                    counts)
                .out,
            theirs);
}

}  // namespace
}  // namespace doppio

// Searching and scoring, against Kaldi's programs.
#include "io/table-writer.h"
#include "support/matrices.h"
#include "support/sandbox.h"

namespace doppio {
namespace {

using testing::HasSubstr;

class KaldiDecodingTest : public KaldiTest {
 protected:
  static constexpr int kPhones = 5;
  static constexpr int kWords = 20;

  /// Every word is a pair of different phones.
  static std::pair<int, int> PhonesOf(int word) {
    const int first = word % kPhones;
    return {1 + first, 1 + (first + 1 + word / kPhones) % kPhones};
  }

  void WriteScores(int pdfs) const {
    TableWriter<Matrix> writer("ark:" + Path("scores"));
    for (int i = 0; i < 20; ++i)
      writer.Write(std::to_string(i), RandomMatrix(20 + 7 * i, pdfs, i, 20));
    writer.Close();
  }

  /// Random sentences, and a bigram of them that Kaldi must be able to read.
  void WriteLanguage() const {
    std::string lexicon;
    std::string words = "<eps> 0\n";
    std::string lexicon_fst;
    for (int word = 0; word < kWords; ++word) {
      const auto [first, second] = PhonesOf(word);
      lexicon += fmt::format("w{} p{} p{}\n", word, first, second);
      words += fmt::format("w{} {}\n", word, word + 1);
      lexicon_fst += fmt::format("0 {0} {1} {0}\n{0} 0 {2} 0\n", word + 1, first, second);
    }
    WriteFile("lexicon", lexicon);
    WriteFile("words", words + "#0 21\n<s> 22\n</s> 23\n");
    WriteFile("L.txt", lexicon_fst + "0 0 6 21\n0\n");
    WriteFile("text", RandomText(1, kWords));
    Succeed("make-grammar lexicon ark:text arpa");
  }

  static std::string RandomText(int seed, int words) {
    std::minstd_rand engine(seed);
    std::string text;
    for (int line = 0; line < 200; ++line) {
      text += fmt::format("u{}", line);
      for (size_t left = engine() % 9; left > 0; --left)
        text += fmt::format(" w{}", engine() % words);
      text += "\n";
    }
    return text;
  }
};

TEST_F(KaldiDecodingTest, KaldisGraphGivesKaldisWords) {
  WriteLanguage();
  WriteFile("topo", R"(<Topology> <TopologyEntry> <ForPhones> 1 2 3 4 5 </ForPhones>
      <State> 0 <PdfClass> 0 <Transition> 0 0.7 <Transition> 1 0.3 </State>
      <State> 1 <PdfClass> 1 <Transition> 1 0.6 <Transition> 2 0.4 </State>
      <State> 2 </State> </TopologyEntry> </Topology>)");
  WriteScores(2 * kPhones);
  Succeed(R"(PATH=$KALDI:$PATH
      gmm-init-mono topo 3 mdl tree && echo 6 >disambig &&
      fstcompile L.txt | fstarcsort --sort_type=olabel >L.fst &&
      arpa2fst --disambig-symbol='#0' --read-symbol-table=words arpa G.fst &&
      compile-graph --read-disambig-syms=disambig tree mdl L.fst G.fst HCLG.fst &&
      fstconvert --fst_type=const HCLG.fst const.fst)");
  const std::string theirs =
      Succeed(
          "$KALDI/latgen-faster-mapped --beam=100 --lattice-beam=0.1 mdl HCLG.fst ark:scores "
          "ark:/dev/null ark,t:- | sed 's/ $//'")
          .out;
  ASSERT_GT(theirs.size(), 500);
  for (const char* graph : {"HCLG.fst", "const.fst"}) {
    EXPECT_EQ(
        Succeed(fmt::format("decode-words --beam=100 --transition-model=mdl {} ark:scores ark,t:-",
                            graph))
            .out,
        theirs);
  }
  const std::string decode = "decode-words --word-symbol-table=words ";
  EXPECT_THAT(Succeed(decode + "--transition-model=mdl HCLG.fst ark:scores ark,t:-").out,
              HasSubstr(" w7 "));
  EXPECT_THAT(Failure(decode + "HCLG.fst ark:scores ark,t:-"),
              HasSubstr("--transition-model missing"));
  EXPECT_THAT(Failure(decode + "--transition-model=mdl --ctm=c HCLG.fst ark:scores ark,t:-"),
              HasSubstr("--ctm needs a graph from make-graph"));
  EXPECT_THAT(Failure("printf '0 1 0 0\\n1 0 0 0\\n1\\n' | $KALDI/fstcompile |"
                      "decode-words - ark:scores ark,t:-"),
              HasSubstr("cycle"));
}

TEST_F(KaldiDecodingTest, KaldiFindsOurWordsInOurGraph) {
  WriteLanguage();
  WriteScores(3 * (1 + kPhones));
  Succeed("hmm-init lexicon hmm && make-graph hmm lexicon arpa graph");
  // The lexicon's words are numbered from 2, after the pause.
  const std::string theirs = Succeed(R"($KALDI/decode-faster --beam=100 graph ark:scores ark,t:- |
      awk '{ printf "%s", $1; for (i = 2; i <= NF; ++i) if ($i > 1) printf " w%d", $i - 2; print "" }')")
                                 .out;
  ASSERT_GT(theirs.size(), 500);
  EXPECT_EQ(Succeed("decode-words --beam=100 graph ark:scores ark,t:- | sed 's/ $//'").out, theirs);
}

TEST_F(KaldiDecodingTest, ErrorsAreCountedAlike) {
  // Few words give many ties between the kinds of error.
  for (const int words : {2, 3, 6}) {
    WriteFile("ref", RandomText(words, words));
    WriteFile("hyp", RandomText(10 + words, words));
    EXPECT_EQ(Succeed("score-words ark:ref ark:hyp | sed 2q").out,
              Succeed("$KALDI/compute-wer ark:ref ark:hyp | sed 2q").out);
  }
}

}  // namespace
}  // namespace doppio

// Searching and scoring, against Kaldi's programs.
#include "kaldi/small-language.h"

namespace doppio {
namespace {

using testing::HasSubstr;

using KaldiDecodingTest = SmallLanguageTest;

TEST_F(KaldiDecodingTest, KaldisGraphGivesKaldisWords) {
  WriteMonophoneGraph();
  WriteScores(2 * kPhones);
  Succeed("$KALDI/fstconvert --fst_type=const HCLG.fst const.fst");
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

// Phone 1 is Kaldi's usual silence, which can go back to earlier states.
constexpr std::string_view kTriphoneTopology = R"(<Topology>
    <TopologyEntry> <ForPhones> 2 3 4 5 </ForPhones>
    <State> 0 <PdfClass> 0 <Transition> 0 0.7 <Transition> 1 0.2 <Transition> 2 0.1 </State>
    <State> 1 <PdfClass> 1 <Transition> 1 0.6 <Transition> 2 0.4 </State>
    <State> 2 </State> </TopologyEntry>
    <TopologyEntry> <ForPhones> 1 </ForPhones>
    <State> 0 <PdfClass> 0 <Transition> 0 0.5 <Transition> 1 0.25 <Transition> 2 0.25 </State>
    <State> 1 <PdfClass> 1 <Transition> 1 0.5 <Transition> 2 0.5 </State>
    <State> 2 <PdfClass> 1 <Transition> 1 0.3 <Transition> 2 0.3 <Transition> 3 0.4 </State>
    <State> 3 </State> </TopologyEntry> </Topology>)";
constexpr std::string_view kChainTopology = R"(<Topology>
    <TopologyEntry> <ForPhones> 1 2 3 4 5 </ForPhones>
    <State> 0 <ForwardPdfClass> 0 <SelfLoopPdfClass> 1 <Transition> 0 0.5 <Transition> 1 0.5 </State>
    <State> 1 </State> </TopologyEntry> </Topology>)";

/// Random questions about the phones of a window, whose second is the one that is spoken.
std::string RandomSubtree(int width, int depth, std::minstd_rand& engine, int& pdfs) {
  if (depth == 0) return fmt::format("CE {} ", pdfs++);
  const int key = width == 3 && depth % 2 == 0 ? 2 : 0;
  // Each depth asks about another phone, so that every leaf is reached.
  std::string text =
      fmt::format("SE {} [ {} ] {{ ", key, 2 * ((depth - 1) / (width - 1)) + engine() % 2);
  text += RandomSubtree(width, 0, engine, pdfs);
  return text + RandomSubtree(width, depth - 1, engine, pdfs) + "} ";
}

TEST_F(KaldiDecodingTest, KaldisTreeGivesOurGraphKaldisCosts) {
  WriteLanguage();
  WriteFile("phones", "<eps> 0\np1 1\np2 2\np3 3\np4 4\np5 5\n#0 6\n");
  for (const int width : {2, 3}) {
    WriteFile("topo", width == 2 ? kChainTopology : kTriphoneTopology);
    std::minstd_rand engine(width);
    int pdfs = 0;
    std::string tree = fmt::format("ContextDependency {} 1 ToPdf TE 1 6 ( NULL ", width);
    for (int phone = 0; phone < kPhones; ++phone) {
      tree += "SE -1 [ 0 ] { " + RandomSubtree(width, 3, engine, pdfs);
      tree += RandomSubtree(width, 2, engine, pdfs) + "} ";
    }
    WriteFile("tree.txt", tree + ") EndContextDependency ");
    WriteScores(pdfs);
    Succeed("$KALDI/copy-tree tree.txt tree && $KALDI/gmm-init-model-flat --dim=1 tree topo mdl");
    CompileGraph(width == 2 ? 1 : 0.1);
    Succeed(
        R"(hmm-from-kaldi tree mdl phones hmm && hmm-from-kaldi tree.txt mdl phones - | cmp - hmm &&
        make-graph --optional-silence=false hmm lexicon arpa graph &&
        decode-words --acoustic-scale=0.1 --beam=100 --lattice-beam=3 --lattices=ark:our.lats \
          --write-words=our.words graph ark:scores ark:/dev/null &&
        $KALDI/latgen-faster-mapped --beam=100 --lattice-beam=3 mdl HCLG.fst ark:scores ark:their.lats)");
    // Kaldi rounds a graph's costs when it minimises it.
    ExpectSameSentences(OurBest("our.lats", "our.words", 1), KaldisBest("their.lats", "words", 1),
                        0.05);
    const std::string ids =
        "$KALDI/lattice-best-path --acoustic-scale=0.1 ark:{}.lats ark:/dev/null ark:- |"
        "$KALDI/ali-to-pdf mdl ark:- ark,t:-";
    EXPECT_EQ(Succeed(fmt::format(fmt::runtime(ids), "our")).out,
              Succeed(fmt::format(fmt::runtime(ids), "their")).out);
  }
  EXPECT_THAT(Failure("sed 's/CE 3 /CE 4 /' tree.txt | hmm-from-kaldi - mdl phones hmm"),
              HasSubstr("are they of one model?"));
}

TEST_F(KaldiDecodingTest, OurHmmsAreATransitionModelForKaldi) {
  WriteLanguage();
  WriteScores(3 * (1 + kPhones) + 2);
  Succeed(R"(hmm-init lexicon - | sed '$i split 4 left p2 p3\nsplit 8 right SIL p4' >hmm &&
      hmm-to-kaldi --write-phones=phones hmm mdl && make-graph hmm lexicon arpa graph &&
      make-graph --transition-ids hmm lexicon arpa HCLG.fst &&
      decode-words --beam=100 --lattice-beam=1 --lattices=ark:our.lats graph ark:scores ark:/dev/null)");
  const std::string theirs =
      Succeed(R"($KALDI/latgen-faster-mapped --beam=100 --lattice-beam=0.1 mdl HCLG.fst \
      ark:scores ark:/dev/null ark:/dev/null ark:- | $KALDI/ali-to-phones --write-lengths mdl ark:- ark,t:-)")
          .out;
  ASSERT_GT(theirs.size(), 500);
  EXPECT_EQ(
      Succeed(R"($KALDI/lattice-best-path --acoustic-scale=0.1 ark:our.lats ark:/dev/null ark:- |
                       $KALDI/ali-to-phones --write-lengths mdl ark:- ark,t:-)")
          .out,
      theirs);
  EXPECT_THAT(ReadFile("phones"), testing::StartsWith("<eps> 0\nSIL 1\np1 2\n"));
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

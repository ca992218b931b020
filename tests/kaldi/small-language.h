// A language of 20 words, with the files that doppio and Kaldi need to decode it.
#pragma once

#include "base/text.h"
#include "io/table-writer.h"
#include "support/matrices.h"
#include "support/sandbox.h"

namespace doppio {

class SmallLanguageTest : public KaldiTest {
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

  /// HCLG.fst, from the files tree, mdl and those of WriteLanguage().
  void CompileGraph(float self_loop_scale) const {
    Succeed(fmt::format(R"(PATH=$KALDI:$PATH
        echo 6 >disambig && fstcompile L.txt | fstarcsort --sort_type=olabel >L.fst &&
        arpa2fst --disambig-symbol='#0' --read-symbol-table=words arpa G.fst &&
        compile-graph --self-loop-scale={} --read-disambig-syms=disambig tree mdl L.fst G.fst HCLG.fst)",
                        self_loop_scale));
  }

  /// With two pdfs for each phone.
  void WriteMonophoneGraph() const {
    WriteLanguage();
    WriteFile("topo", R"(<Topology> <TopologyEntry> <ForPhones> 1 2 3 4 5 </ForPhones>
        <State> 0 <PdfClass> 0 <Transition> 0 0.7 <Transition> 1 0.3 </State>
        <State> 1 <PdfClass> 1 <Transition> 1 0.6 <Transition> 2 0.4 </State>
        <State> 2 </State> </TopologyEntry> </Topology>)");
    Succeed("$KALDI/gmm-init-mono topo 3 mdl tree");
    CompileGraph(0.1);
  }

  /// A line for each of the best sentences at the scale 0.1: its key and words, a colon, and its
  /// cost.
  std::string OurBest(std::string_view lattices, std::string_view words, int count) const {
    return Succeed(fmt::format(R"(lattice-nbest --n={} --acoustic-scale=0.1 --word-symbol-table={} \
          --write-costs=ark,t:costs ark:{} ark,t:best &&
        awk 'FNR == NR {{ cost[$1] = $3 + 0.1 * $4; next }} {{ $1 = $1; print $0 ":" cost[$1] }}' costs best)",
                               count, words, lattices))
        .out;
  }
  std::string KaldisBest(std::string_view lattices, std::string_view words, int count) const {
    return Succeed(fmt::format(R"($KALDI/lattice-to-nbest --n={} --acoustic-scale=0.1 ark:{} ark:- |
          $KALDI/nbest-to-linear ark:- ark:/dev/null ark,t:best ark,t:graph.costs ark,t:acoustic.costs &&
        paste {{graph,acoustic}}.costs best | awk 'FNR == NR {{ name[$2] = $1; next }}
          {{ printf "%s", $1; for (i = 6; i <= NF; ++i) printf " %s", name[$i]; print ":" $2 + 0.1 * $4 }}' {} -)",
                               count, lattices, words))
        .out;
  }

  static void ExpectSameSentences(std::string_view ours, std::string_view theirs,
                                  double tolerance) {
    const std::vector<std::string_view> a = Split(ours, ":\n");
    const std::vector<std::string_view> b = Split(theirs, ":\n");
    ASSERT_GE(b.size(), 40);
    ASSERT_EQ(a.size(), b.size());
    for (size_t i = 0; i < a.size(); i += 2) {
      EXPECT_EQ(a[i], b[i]);
      EXPECT_NEAR(ParseNumber<double>(a[i + 1]), ParseNumber<double>(b[i + 1]), tolerance) << a[i];
    }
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

}  // namespace doppio

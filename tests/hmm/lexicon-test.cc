// Lexicons as their makers save them.
#include "base/text.h"
#include "support/matrices.h"
#include "support/sandbox.h"

namespace doppio {
namespace {

using testing::HasSubstr;

class LexiconTest : public SandboxTest {
 protected:
  std::string Copied(std::string_view bytes) {
    WriteFile("lexicon", bytes);
    return Succeed("copy-lexicon lexicon -").out;
  }
};

TEST_F(LexiconTest, EveryMakersFormGivesTheSameEntries) {
  for (const char* form : {
           "yes Y EH S\nno N OW\nno N AO\n",
           ";;; CMU\nyes  Y EH S\nno  N OW\nno(2)  N AO # rare\n",
           "yes 1.0 Y EH S\nno 1 N OW\nno 1.000 N AO\n",
           "yes\t1.0\t0.2\t1.1\t0.9\tY EH S\nno\tN OW\nno\t1.0\t0.05\t1.0\t1.0\tN AO\n",
           "SENT-END [] sil\nyes [YES] Y EH S sp\nno [NO] 1.0 N OW sp\nno N AO sp\n",
           "yes\tY EH S\nno\tN OW\nno no\tN OW N OW\nno\tN AO\n",
           "yes Y EH S\nno N OW #1\nno N AO\n",
           "\uFEFF# my words\r\nyes\u00A0Y EH S\r\n\r\nno\u3000N OW \r\nno N AO",
       }) {
    EXPECT_EQ(Copied(form), "yes Y EH S\nno N OW\nno N AO\n") << form;
  }
}

TEST_F(LexiconTest, ProbabilitiesAreKeptAndNumbersMayBePhones) {
  EXPECT_EQ(Copied("a 0.25 A\na 1 B\n"), "a 0.25 A\na 1.0 B\n");
  EXPECT_EQ(Copied("neuf n 9 f\neux 2\noeuf 9 f\n"), "neuf 1.0 n 9 f\neux 1.0 2\noeuf 1.0 9 f\n");
  EXPECT_EQ(Copied("#HASH H A\nha H A\n"), "#HASH H A\nha H A\n");
}

TEST_F(LexiconTest, AccentsAreComposed) {
  EXPECT_EQ(Copied("cafe\u0301 k a f e\u0301\n"), "caf\u00E9 k a f \u00E9\n");
  EXPECT_EQ(Succeed("printf 'u ne\u0301 東京 <sil>\\n' | spell-words ark:- -").out,
            "n\u00E9 n \u00E9\n東京 東 京\n");
}

TEST_F(LexiconTest, WhatIsInDoubtIsRefusedWithItsLine) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"word pronunciation\nyes Y EH S\nno N OW\n", "line 1: this looks like a title"},
      {"yes Y EH S\nWord\tIPA\nno N OW\n", "line 2: this looks like a title"},
      {Succeed("seq 30 | sed 's/.*/w& A B &/'").out,
       "line 1: this and most other lines have another column"},
      {"yes,Y EH S\nno,N OW\n", "line 1: this and most other lines have a ','"},
      {"yes\tY EH S\tadverb\nno\tN OW\tadverb\n",
       "line 1: this and most other lines have another column"},
      {"yes Y EH S\nno 0.5 0.3 N OW\n", "line 2: '0.3' is no phone"},
      {"yes /j ɛ s/\nno /n oʊ/\n", "line 1: the phones of 'yes' stand between slashes"},
      {"yes Y EH S\ncaf\xE9 K A F\n", "line 2"},
      {"yes Y EH S\rno N OW\r", "carriage return"},
  };
  WriteFile("out", "old");
  for (const auto& [bytes, message] : cases) {
    WriteFile("lexicon", bytes);
    EXPECT_THAT(Failure("copy-lexicon lexicon out"), HasSubstr(message)) << bytes;
    EXPECT_EQ(ReadFile("out"), "old");
  }
}

TEST_F(LexiconTest, MissingWordsAreListedByFrequency) {
  WriteFile("lexicon", "a A\nb B\nrare R\n");
  WriteFile("text", "u a a a a b c\nv a d d B\n");
  EXPECT_THAT(Succeed("check-words lexicon ark:text list").err,
              HasSubstr("4 of the 10 spoken words are not in lexicon, such as d, B, c. list lists "
                        "them. 1 differ only"));
  EXPECT_EQ(ReadFile("list"), "2 d\n1 B\n1 c\n");
  Succeed("echo a A | make-grammar --kind=loop - arpa");
  EXPECT_EQ(Succeed("check-words --lm=arpa lexicon ark:text -").out, "1 b\n0 rare\n");
  EXPECT_EQ(Succeed("echo b >new && check-words --lm=arpa --add-words=new lexicon ark:text -").out,
            "0 rare\n");
}

}  // namespace
}  // namespace doppio
